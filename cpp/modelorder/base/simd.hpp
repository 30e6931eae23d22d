// The one place that knows how wide a vector is.
#pragma once

#include "modelorder/base/types.hpp"

namespace modelorder {

// One register of the instruction set that is being built.
inline constexpr Index kPacketWidth = Eigen::internal::packet_traits<double>::size;
using Packet = Eigen::Array<double, kPacketWidth, 1>;

// Independent problems that are solved side by side. Their number is the same on every instruction
// set, so that all take the same steps.
inline constexpr Index kDoubleLanes = 4, kFloatLanes = 8;
using DoubleLanes = Eigen::Array<double, kDoubleLanes, 1>;
using FloatLanes = Eigen::Array<float, kFloatLanes, 1>;

// Asks for memory that will be wanted after what is in the nearest cache. It need not exist.
inline void prefetch(const char* address) {
#ifdef EIGEN_VECTORIZE_SSE
  _mm_prefetch(address, _MM_HINT_T1);
#else
  Eigen::internal::prefetch(address);
#endif
}

}  // namespace modelorder
