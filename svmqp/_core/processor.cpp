// Says which build of the core this processor can run. It is itself compiled for any.
#include <nanobind/nanobind.h>

namespace {

const char* widest() {
#ifdef SVMQP_X86
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw")) {
        return "avx512";
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return "avx2";
#endif
    return "portable";
}

}  // namespace

NB_MODULE(_processor, module) { module.def("widest", widest); }
