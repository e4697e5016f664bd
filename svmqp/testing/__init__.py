"""Tools for testing an SVM solver. `svmqp.testing.strategies` needs Hypothesis; nothing else here does."""

from svmqp.testing import invariances
from svmqp.testing.assertions import (
    assert_agree,
    assert_complementary,
    assert_dual_feasible,
    assert_kkt,
    assert_primal_feasible,
    assert_stationary,
)
from svmqp.testing.competitors import check_competitor
from svmqp.testing.conformance import check_backend
from svmqp.testing.invariances import check_invariances
from svmqp.testing.planting import Planted, planted
from svmqp.testing.risks import PlantedRisk, planted_risk

__all__ = [
    "Planted",
    "PlantedRisk",
    "assert_agree",
    "assert_complementary",
    "assert_dual_feasible",
    "assert_kkt",
    "assert_primal_feasible",
    "assert_stationary",
    "check_backend",
    "check_competitor",
    "check_invariances",
    "invariances",
    "planted",
    "planted_risk",
]
