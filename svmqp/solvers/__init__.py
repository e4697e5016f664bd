"""svmqp's own solvers. They take a `DualProblem`, and know no problem, model or QP."""
