// What nearly every source includes, parsed once.
#pragma once

#include <algorithm>
#include <array>
#include <future>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>

#include "modelorder/base/types.hpp"
