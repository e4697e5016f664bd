"""A Gram matrix from the plain data that `Gram.recipe` gives, which is how a pickle holds one."""

from typing import Any

from svmqp.gram.anchored import anchored_gram
from svmqp.gram.combinations import combinations_gram
from svmqp.gram.features import FeatureGram
from svmqp.gram.matrix import Gram
from svmqp.gram.multiclass import ClassGram
from svmqp.gram.workspace import Workspace


def gram_from(recipe: dict[str, Any]) -> Gram:
    if "classes" in recipe:
        return ClassGram(gram_from(recipe["base"]), *recipe["classes"])
    if "features" in recipe:
        return FeatureGram(recipe["features"], recipe["centre"])
    kernel, rows = recipe["kernel"], recipe["rows"]
    gram = (
        anchored_gram(kernel, rows)
        if recipe.get("is_anchored")
        else Workspace.of_distinct(kernel, rows).gram_of_values()
    )
    return combinations_gram(gram, recipe["combinations"]) if "combinations" in recipe else gram
