// What the files of model tests share.
#pragma once

#include <functional>
#include <map>

#include "base/base.h"

#define EXPECT(condition) ((condition) ? void() : fail("%s:%d: %s", __FILE__, __LINE__, #condition))

using Tests = std::map<std::string, std::function<void()>>;

Tests roce_tests();
