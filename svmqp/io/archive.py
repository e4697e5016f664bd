"""svmqp's model format: a NumPy .npz archive of plain arrays, with a JSON header. Zip's checksums reveal damage."""

import json
import zipfile
import zlib
from dataclasses import asdict
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from scipy import sparse

from svmqp.arrays import Array, Data
from svmqp.errors import InvalidProblemError
from svmqp.kernels import Kernel
from svmqp.kernels.base import Combination
from svmqp.kernels.monomials import monomial_count
from svmqp.kernels.registry import KERNELS, name_of
from svmqp.problems.registry import ALL_IN_ONE, CLASSIFIERS, LIBSVM_PROBLEMS, RECORDED, REGRESSIONS
from svmqp.resources import over_budget
from svmqp.results.models.all_in_one import AllInOne
from svmqp.results.models.encoding import Encoding
from svmqp.results.models.model import Model, Plane
from svmqp.results.models.multiclass import OneAgainstOne
from svmqp.results.models.predictor import AnyModel, Predictor, Verdict
from svmqp.results.models.probability import MARKS
from svmqp.results.models.scaling import Scaling
from svmqp.status import Status

SIGNATURE = b"PK"
FORMAT, VERSION = "svmqp-model", 5  # a model is written in the earliest version that holds it, for earlier readers
NO_CODE = (
    "A model file holds no code, so it cannot hold a callable kernel or one of your own. Fit on its matrix with a "
    "precomputed kernel, or use pickle."
)
HEADER = "header.json"
CLASSES: dict[str, Any] = {kind.__name__: kind for kind in (*KERNELS.values(), Combination)}
# What zipfile, zlib, json and NumPy raise for bytes that are not what they should be.
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    TokenError,
    EOFError,
    OSError,
    RuntimeError,
    LookupError,
    TypeError,
    ValueError,
)


def write(predictor: Predictor, stream: IO[bytes]) -> None:
    model = predictor.model
    kernel = _described(model.kernel)
    breaks_ties = predictor.break_ties and isinstance(model, OneAgainstOne)
    is_new = breaks_ties or predictor.problem not in LIBSVM_PROBLEMS or isinstance(model.kernel, Combination)
    is_new |= not {"l1", "l2", "unrecorded"}.isdisjoint(predictor.settings or ())
    arrays = _arrays(predictor)
    header = {
        "format": FORMAT,
        "version": _version(predictor, is_new),
        "problem": predictor.problem,
        "settings": None if predictor.settings is None else dict(predictor.settings),
        "break_ties": breaks_ties,
        "kernel": kernel,
        "n_features": int(model.n_features),
        "balanced": bool(model.balanced),
        "feature_names": predictor.feature_names,
        "label": predictor.label,
        "first_index": predictor.first_index,
        "any_width": predictor.any_width,
        "categories": predictor.encoding and predictor.encoding.categories,
        "verbatim": predictor.encoding and predictor.encoding.verbatim,
        "residual_scale": predictor.residual_scale,
        "certificates": [asdict(verdict) for verdict in predictor.certificates],
        "arrays": list(arrays),
    }
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(HEADER, json.dumps(header, indent=1))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _version(predictor: Predictor, is_new: bool) -> int:
    if isinstance(predictor.model, AllInOne):
        return 5
    if predictor.encoding is not None:
        return 4 if predictor.encoding.verbatim else 3
    return 2 if is_new else 1


def _described(kernel: Kernel) -> dict[str, Any]:
    if name_of(kernel) is None and type(kernel) is not Combination:
        raise InvalidProblemError(NO_CODE)
    fields = {name: _described(value) if isinstance(value, Kernel) else value for name, value in vars(kernel).items()}
    fields.pop("indefinite", None)  # which concerns only the fit
    return {"name": type(kernel).__name__, **fields}


def _kernel(described: dict[str, Any]) -> Kernel:
    fields = dict(described)
    kind = CLASSES[fields.pop("name")]
    return kind(**{name: _kernel(value) if isinstance(value, dict) else value for name, value in fields.items()})


def _arrays(predictor: Predictor) -> dict[str, Any]:
    model = predictor.model
    arrays: dict[str, Any] = {"support": model.support, "coef": model.coef, "b": np.asarray(model.b, float)}
    if model.classes is not None:
        arrays["classes"] = _plain_labels(model.classes)
    if isinstance(model, OneAgainstOne):
        arrays["counts"], planes = model.counts, model.planes
    elif isinstance(model, AllInOne):
        planes = ()
        arrays |= {} if model.normals is None else {"w": model.normals}
    else:
        planes = (model.plane,) if model.plane else ()
    if planes:
        arrays |= {name: np.array([getattr(plane, name) for plane in planes]) for name in ("w", "centre", "offset")}
    if sparse.issparse(model.vectors):
        arrays |= {name: getattr(model.vectors, name) for name in ("data", "indices", "indptr")}
    elif model.vectors is not None:
        arrays["vectors"] = model.vectors
    optional = {"sigmoids": predictor.sigmoids, "fill": predictor.encoding and predictor.encoding.fill}
    optional["density_marks"] = predictor.density_marks
    arrays |= {name: array for name, array in optional.items() if array is not None}
    return arrays | (vars(predictor.scaling) if predictor.scaling else {})


def _plain_labels(classes: Array) -> Array:
    labels = np.array(classes.tolist()) if classes.dtype.kind in "OT" else classes
    if labels.dtype.hasobject or labels.shape != classes.shape:
        raise InvalidProblemError(f"A model file holds numbers or text as labels, not {type(classes[0]).__name__}.")
    return labels


def read(stream: IO[bytes]) -> Predictor:
    try:
        with zipfile.ZipFile(stream) as archive:
            if reason := over_budget(sum(member.file_size for member in archive.infolist()) / 8):
                raise InvalidProblemError(f"too large to load: {reason}.")
            header = _header(archive)
            if (damaged := archive.testzip()) is not None:
                raise ValueError(f"{damaged} fails its checksum")
            return _predictor(header, _Members(archive, header["arrays"]))
    except InvalidProblemError:
        raise
    except (*DAMAGE, MemoryError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InvalidProblemError(f"the model file is damaged ({cause}). Fit and save it again.") from error


def _header(archive: zipfile.ZipFile) -> dict[str, Any]:
    header = json.loads(archive.read(HEADER)) if HEADER in archive.namelist() else None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise InvalidProblemError("not a model file of svmqp, LIBSVM or LIBLINEAR, or a damaged one.")
    if header["version"] > VERSION:
        raise InvalidProblemError(
            f"written by a newer svmqp, in version {header['version']} of the model format; this one reads up "
            f"to version {VERSION}. Upgrade svmqp."
        )
    return header


class _Members:
    """The arrays, each checked as it is taken: compiled loops later trust their shapes and indices."""

    def __init__(self, archive: zipfile.ZipFile, names: list[str]) -> None:
        self._archive, self.names = archive, names

    def take(self, name: str, *shape: int | None, kinds: str = "f") -> Array:
        with self._archive.open(f"{name}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
        fits = array.ndim == len(shape) and all(
            want in (None, got) for want, got in zip(shape, array.shape, strict=True)
        )
        if not fits or array.dtype.kind not in kinds or (kinds == "f" and not np.isfinite(array).all()):
            raise ValueError(f"{name} has the wrong shape, type or values")
        return array.astype({"f": np.float64, "i": np.intp}.get(kinds, array.dtype), copy=False)


def _predictor(header: dict[str, Any], members: _Members) -> Predictor:
    model, names, problem = _model(header, members), header["feature_names"], header["problem"]
    d, n_classes = model.n_features, 0 if model.classes is None else len(model.classes)
    if (
        problem not in RECORDED
        or (problem in REGRESSIONS) != (n_classes == 0)
        or (n_classes > 2 and problem not in CLASSIFIERS)
    ):
        raise ValueError(f"the problem {problem!r} does not go with {n_classes} classes")
    encoding = _encoding(header, members, d)
    if names is not None and len(names) != (len(encoding.categories) if encoding else d):
        raise ValueError(f"{len(names)} names for {d} features")
    scaling = Scaling(members.take("mean", d), members.take("scale", d)) if "mean" in members.names else None
    if scaling and scaling.scale.min() <= 0:
        raise ValueError("a scale is not positive")
    return Predictor(
        model,
        problem,
        scaling,
        feature_names=None if names is None else tuple(names),
        label=header["label"],
        first_index=header["first_index"],
        certificates=tuple(Verdict(**entry | {"status": Status(entry["status"])}) for entry in header["certificates"]),
        any_width=header["any_width"],
        settings=None if header.get("settings") is None else dict(header["settings"]),
        break_ties=bool(header.get("break_ties")),
        sigmoids=members.take("sigmoids", 2, n_classes * (n_classes - 1) // 2) if "sigmoids" in members.names else None,
        residual_scale=None if header.get("residual_scale") is None else float(header["residual_scale"]),
        encoding=encoding,
        density_marks=members.take("density_marks", MARKS) if "density_marks" in members.names else None,
    )


def _encoding(header: dict[str, Any], members: _Members, d: int) -> Encoding | None:
    if header.get("categories") is None:
        return None
    categories = tuple(None if names is None else tuple(map(str, names)) for names in header["categories"])
    fill = members.take("fill", len(categories)) if "fill" in members.names else None
    encoding = Encoding(categories, fill, tuple(map(int, header.get("verbatim") or ())))
    if encoding._width != d:
        raise ValueError(f"the categories make {encoding._width} features, and not {d}")
    return encoding


def _model(header: dict[str, Any], members: _Members) -> AnyModel:
    kernel, d = _kernel(header["kernel"]), int(header["n_features"])
    support = members.take("support", None, kinds="i")
    classes = members.take("classes", None, kinds="biufUSMm") if "classes" in members.names else None
    n, k = len(support), 2 if classes is None else len(classes)
    if kernel.traits.takes_gram and ((support < 0) | (support >= d)).any():
        raise ValueError("support is out of range")
    vectors = None if kernel.traits.takes_gram else _vectors(members, n, d)
    if header["problem"] in ALL_IN_ONE:
        if classes is None or k < 2 or (kernel.traits.is_linear and "w" not in members.names):
            raise ValueError("it lacks the classes or their w")
        normals = members.take("w", k, monomial_count(kernel, d)) if "w" in members.names else None
        return AllInOne(kernel, d, classes, support, vectors, members.take("coef", k, n), normals)
    planes = _planes(members, kernel, d, k * (k - 1) // 2) if "w" in members.names else ()
    if classes is None or k == 2:
        coef, b = members.take("coef", n), float(members.take("b"))
        return Model(kernel, d, support, vectors, coef, b, classes, header["balanced"], planes[0] if planes else None)
    counts = members.take("counts", k, kinds="i")
    if counts.sum() != n or counts.min() < 0:
        raise ValueError("counts do not add up")
    coef, intercepts = members.take("coef", k - 1, n), members.take("b", k * (k - 1) // 2)
    return OneAgainstOne(kernel, d, classes, counts, support, vectors, coef, intercepts, header["balanced"], planes)


def _vectors(members: _Members, n: int, d: int) -> Data:
    if "vectors" in members.names:
        return members.take("vectors", n, d)
    parts = (
        members.take("data", None),
        members.take("indices", None, kinds="i"),
        members.take("indptr", n + 1, kinds="i"),
    )
    vectors = sparse.csr_array(parts, shape=(n, d))
    vectors.check_format()
    return vectors


def _planes(members: _Members, kernel: Kernel, d: int, count: int) -> tuple[Plane, ...]:
    width = monomial_count(kernel, d)
    w, centre = members.take("w", count, width), members.take("centre", count, width)
    return tuple(map(Plane, w, centre, members.take("offset", count).tolist()))
