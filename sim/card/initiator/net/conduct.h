// How a host's end of a connection behaves.
#pragma once

enum class Conduct {
  kProper,
  kWithholding,  // It sends no write data that it is asked for.
  kDeaf,         // It takes no more messages: a zero window, or RNR NAKs.
  kGone,         // It sends and receives nothing.
};
