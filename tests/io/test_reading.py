"""Text stays as it was written, and a small file takes little time and memory."""

import io
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest
import scipy.io
from scipy import sparse

from svmqp import InvalidProblemError, SvmqpError, limits
from svmqp.estimators import SVC
from svmqp.io import load_data, save_model
from tests.commands import cli

MIB = 2**20
pytestmark = pytest.mark.filterwarnings("ignore::svmqp.NotCertifiedWarning")


def peak_mib(call, budget):
    with limits(memory=budget * MIB):
        tracemalloc.start()
        try:
            with suppress(SvmqpError):
                call()
            return tracemalloc.get_traced_memory()[1] / MIB
        finally:
            tracemalloc.stop()


class TestWrongResults:
    def test_codes_that_differ_as_text_are_not_merged_in_silence(self, tmp_path):
        """Sections or diagnoses, in a column that also holds text."""
        rows = "".join(
            f"{code},1,{label}\n" for code, label in zip(["1.1", "1.10", "007", "7", "V1"], "ababa", strict=True)
        )
        (path := tmp_path / "t.csv").write_text("code,v,label\n" + 3 * rows)
        data = load_data(path, categorical=["code"])
        assert len(data.encoding.categories[0]) == 5

    def test_predict_writes_the_labels_that_it_was_trained_on(self, tmp_path):
        """With a no-break space, the Persian half space and the Japanese space."""
        labels = ["New\xa0York", "می\u200cخواهم", "山田\u3000太郎"]
        rows = "".join(f"{10 * (i % 3) + i / 30},{labels[i % 3]}\n" for i in range(30))
        (path := tmp_path / "t.csv").write_text("a,label\n" + rows, encoding="utf-8")
        assert cli("fit", path, "--save", tmp_path / "m.svmqp").returncode == 0
        assert cli("predict", tmp_path / "m.svmqp", path).stdout.split("\n")[:3] == labels

    def test_onnx_keeps_unsigned_64_bit_labels(self, tmp_path):
        import onnxruntime

        X = np.repeat([[0.0], [5.0], [10.0]], 5, axis=0)
        model = SVC().fit(X, np.repeat(np.array([1, 2**63 + 5, 2**63 + 6], np.uint64), 5))
        save_model(model, path := tmp_path / "m.onnx")
        assert onnxruntime.InferenceSession(path).run(None, {"X": X})[0].tolist() == model.predict(X).tolist()


class TestSmallFiles:
    """Each is read, or refused with an InvalidProblemError, within a budget of 64 MiB."""

    def read(self, path, **options):
        assert peak_mib(lambda: load_data(path, **options), 64) < 64

    def workbook(self, path, old, new):
        import openpyxl

        book = openpyxl.Workbook()
        for row in [["a", "b", "label"], [1, 2, "x"], [2, 3, "y"], [3, 3, "x"], [4, 1, "y"]]:
            book.active.append(row)
        book.save(whole := io.BytesIO())
        with zipfile.ZipFile(whole) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
            for name in source.namelist():
                target.writestr(name, source.read(name).replace(old, new))
        return path

    def test_a_workbook_that_declares_row_two_billion(self, tmp_path):
        with pytest.raises(InvalidProblemError, match="row past 1,048,576"):
            load_data(self.workbook(tmp_path / "t.xlsx", b'<row r="5"', b'<row r="2000000000"'))

    def test_a_sparse_mat_with_many_columns(self, tmp_path):
        X = sparse.csc_array(([1.0, 1.0], ([0, 1], [0, 10**7 - 1])), shape=(2, 10**7))
        scipy.io.savemat(path := tmp_path / "t.mat", {"X": X, "y": [0, 1]}, do_compression=True)
        with limits(memory=64 * MIB), pytest.raises(InvalidProblemError, match="too large to load"):
            load_data(path)
        assert load_data(path).X.shape == X.shape
        assert peak_mib(lambda: load_data(path), 4096) < 200  # so no Python object is made for each column

    def test_a_parquet_file_with_a_long_repeated_text(self, tmp_path):
        """8 GB of text in 114 kB, in a column that is dropped."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        note = pa.DictionaryArray.from_arrays(np.zeros(40_000, np.int32), ["x" * 200_000])
        table = pa.table({"a": np.arange(40_000.0), "note": note, "label": np.arange(40_000) % 2})
        pq.write_table(table, path := tmp_path / "t.parquet", store_schema=False, compression="zstd")
        before = pa.default_memory_pool().max_memory()
        self.read(path, drop=["note"])
        self.read(path, categorical=["note"])
        assert pa.default_memory_pool().max_memory() < before + 64 * MIB

    @pytest.mark.parametrize(("dtype", "shape"), [("<f8", (10**9, 4)), ("|u1", (2**40, 2)), ("<U0", (2**40, 2))])
    def test_an_npz_whose_header_claims_much(self, tmp_path, dtype, shape):
        with zipfile.ZipFile(path := tmp_path / "t.npz", "w") as archive, archive.open("X.npy", "w") as member:
            np.lib.format.write_array_header_1_0(member, {"descr": dtype, "fortran_order": False, "shape": shape})
        with pytest.raises(InvalidProblemError, match="too large to load"):
            load_data(path, labelled=False)

    def test_one_long_label(self, tmp_path):
        """Every label would get the width of the longest."""
        (path := tmp_path / "t.csv").write_text("a,label\n" + "1,x\n2,y\n" * 50_000 + "3," + "z" * 100_000 + "\n")
        self.read(path)


class TestMemoryBudget:
    def test_the_memory_flag_governs_reading(self, tmp_path):
        (path := tmp_path / "t.csv").write_text("c,label\n" + "".join(f"k{i // 2},{i % 2}\n" for i in range(200_000)))
        done = cli("fit", path, "--categorical", "c", "--label", "label", "--memory", "16")
        assert done.returncode == 2 and "is 16 GiB" in done.stderr, done.stderr

    def test_an_npz_of_bytes(self, tmp_path):
        """Pixels as uint8 become eight times as large."""
        np.savez_compressed(path := tmp_path / "t.npz", X=np.zeros((20_000, 1000), np.uint8), y=np.arange(20_000) % 2)
        result = 20_000 * 1000 * 8 / MIB
        assert peak_mib(lambda: load_data(path), 64) < 64 + result
