"""From rows and settings to a fitted model: pairs of classes, one against the rest, folds and probabilities."""
