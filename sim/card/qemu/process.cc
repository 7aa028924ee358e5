#include "qemu/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

Process::Process(const std::string& command, const std::vector<std::string>& arguments,
                 const std::string& folder) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0) {
    fail("socketpair: %s", strerror(errno));
  }
  channel_.emplace(Descriptor(ends[0]));
  Descriptor theirs(ends[1]);
  std::string script = "exec " + command + " \"$@\"";
  std::vector<const char*> words = {"sh", "-c", script.c_str(), "sh"};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  words.push_back(nullptr);

  pid_ = fork();
  if (pid_ < 0) fail("fork: %s", strerror(errno));
  if (pid_ > 0) return;
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && chdir(folder.c_str()) == 0 &&
      dup2(theirs.get(), kChannel) >= 0 && fcntl(kChannel, F_SETFD, 0) == 0) {
    execv("/bin/sh", const_cast<char**>(words.data()));
  }
  std::perror(command.c_str());
  _exit(1);
}

Process::~Process() {
  // A gentler signal would wait for the answer to a DMA. Its writes are with the kernel already.
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}
