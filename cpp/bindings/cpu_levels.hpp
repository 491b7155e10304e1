#pragma once

#include <string>
#include <vector>

namespace complik {

/// The builds of the core that this processor can run, best first. See CMakeLists.txt for flags.
inline std::vector<std::string> cpu_levels() {
#if defined(__x86_64__) && defined(__GNUC__)
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512cd");
  if (v3 && v4) return {"v4", "v3", "baseline"};
  if (v3) return {"v3", "baseline"};
#endif
  return {"baseline"};
}

}  // namespace complik
