// The compiled core. CMakeLists.txt builds it once for each width of vector, under the name SVMQP_MODULE.
#include "casters.hpp"

NB_MODULE(SVMQP_MODULE, core) {
    nanobind::set_leak_warnings(false);  // Python need not free a model before it exits
    svmqp::bind_gram(core);
    svmqp::bind_dual(core);
    svmqp::bind_solvers(core);
    svmqp::bind_postprocess(core);
}
