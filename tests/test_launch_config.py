"""[kernels.launch]: given values, what is refused, and how a launch is fitted to its kernel."""

import io
import json
import pickle
import tomllib

import numpy as np
import pytest

from kerneldrift.collector.checking.launches import Local
from kerneldrift.collector.devices.launch import completed
from kerneldrift.collector.devices.launch_inputs import checked_launch
from kerneldrift.collector.devices.standalone.sizes import for_device
from kerneldrift.collector.kernels.built_in import builtin_kernels
from kerneldrift.jobs.config.sections import load_config
from kerneldrift.schema.errors import InputError

GLOBAL, LOCAL = "ptr addrspace(1) noundef", "ptr addrspace(3) noundef align 4"


@pytest.fixture
def read(tmp_path):
    def launch_with(arguments, more=""):
        path = tmp_path / "kerneldrift.toml"
        (tmp_path / "k.cl").touch()
        path.write_text(
            '[[kernels]]\nname = "k"\nsource = "k.cl"\n[kernels.launch]\nentry = "k"\n'
            f"global_size = [4]\nlocal_size = [2]\nargs = [{arguments}]\n{more}"
        )
        return json.loads(json.dumps(load_config(path).kernels[0].launch.as_plain_data()))

    return launch_with


def saved(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def only_argument(launch, emitted=GLOBAL):
    return checked_launch(completed(launch, [[emitted]]), "k").arguments[0]


def test_a_launch_without_the_newer_keys_keeps_its_identity(read):
    assert read('{ buffer = "int8", length = 4 }, { scalar = "float32", value = 2 }') == {
        "entry": "k",
        "global_size": [4],
        "local_size": [2],
        "tolerance": 1e-4,
        "args": [
            {"buffer": "int8", "length": 4, "output": False},
            {"scalar": "float32", "value": 2, "output": False},
        ],
    }


@pytest.mark.parametrize(("more", "tolerance"), [("", None), ("tolerance = 1e-4", 1e-4)])
def test_a_checked_launch_has_only_the_tolerance_that_it_was_given(read, more, tolerance):
    launch = completed(read('{ buffer = "float32", expect = [1] }', more), [[GLOBAL]])
    assert launch["tolerance"] == tolerance and launch["timed"] and launch["args"][0]["output"]


@pytest.mark.parametrize(
    ("kind", "listed"),
    [("uint64", "[18446744073709551615, 1]"), ("float16", "[nan, -inf, -0.0, 0.1, 3]")],
)
def test_listed_values_arrive_exactly(read, kind, listed):
    buffer = only_argument(read(f'{{ buffer = "{kind}", values = {listed}, expect = {listed} }}'))
    wanted = np.array(tomllib.loads(f"list = {listed}")["list"], kind)
    assert buffer.values.tobytes() == buffer.expect.tobytes() == wanted.tobytes()


@pytest.mark.parametrize("kind", ["int16", "float32"])
def test_a_file_may_have_any_shape_order_and_type_that_loses_nothing(read, tmp_path, kind):
    np.save(tmp_path / "in.npy", np.asfortranarray(np.array([[1, -2], [3, 4]], ">i8")))
    buffer = only_argument(read(f'{{ buffer = "{kind}", values = "in.npy" }}'))
    assert buffer.values.tolist() == [1, -2, 3, 4] and buffer.values.dtype == kind


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ('buffer = "uint8", values = [1, 256]', "256, at [1], does not fit uint8"),
        ('buffer = "uint64", expect = [-1]', "does not fit uint64"),
        ('buffer = "int32", values = [1.0]', "does not fit int32"),
        ('buffer = "int32", values = [true]', "true, at [0]"),
        ('buffer = "float16", values = [1e6]', "does not fit float16"),
        ('buffer = "float32", values = [[1]]', "does not fit float32"),
        ('buffer = "float32", values = []', "empty"),
        ('buffer = "float32", values = 3', "give a list"),
        ('buffer = "float32", values = "none.npy"', "no file"),
        ('buffer = "int8", length = 2, values = [1]', "2 by 'length', 1 by 'values'"),
        ('buffer = "int8", values = [1], expect = [1, 2]', "Make them agree"),
        ('buffer = "int8", expect = [1], output = false', "is an output"),
        ('buffer = "int8"', "give 'buffer' and"),
        ('scalar = "int8", values = [1]', "needs a 'buffer'"),
        ("local = 0", "greater than 0"),
        ("local = 4, output = true", "'local' alone"),
    ],
)
def test_a_malformed_argument_is_refused_by_its_place(read, argument, expected):
    with pytest.raises(InputError, match=r"kernels\[0\]\.launch\.args\[1\]") as refused:
        read(f"{{ local = 4 }}, {{ {argument} }}")
    assert expected in str(refused.value)


@pytest.mark.parametrize(
    ("kind", "content", "expected"),
    [
        ("int32", saved(np.array([{}], object)), "pickled"),
        ("int32", pickle.dumps([1]), "not a .npy file"),
        ("int32", saved(np.arange(9))[:-1], "damaged"),
        ("int32", saved(np.arange(9))[:20], "damaged"),
        ("int32", saved(np.arange(0)), "empty"),
        ("int32", saved(np.ones(1)), "holds float64"),
        ("int32", saved(np.ones(1, bool)), "holds bool"),
        ("uint64", saved(np.array([-1])), "does not fit uint64"),
        ("float32", saved(np.array([np.nan, 0.1])), "0.1, at [1]"),
        ("float64", saved(np.array([2**53 + 1])), "does not fit float64"),
        ("float64", saved(np.zeros(2**23 + 1, np.int8)), "over 64 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_does_not_fit_is_refused(read, tmp_path, kind, content, expected):
    (tmp_path / "out.npy").write_bytes(content)
    with pytest.raises(InputError, match=r"args\[0\]\.expect") as refused:
        read(f'{{ buffer = "{kind}", expect = "out.npy" }}')
    assert expected in str(refused.value)


@pytest.mark.parametrize("emitted", [LOCAL, "<4 x float> addrspace(3)* nocapture"])
@pytest.mark.parametrize("argument", ["local = 64", 'buffer = "float32", length = 16'])
def test_a_local_pointer_takes_a_size(read, argument, emitted):
    assert only_argument(read(f"{{ {argument} }}"), emitted) == Local(64)


@pytest.mark.parametrize(
    ("argument", "emitted", "expected"),
    [
        ("local = 64", GLOBAL, "'local' does not fit"),
        ('buffer = "int8", values = [1]', LOCAL, "local = BYTES"),
        ('scalar = "int32", value = 1', "i64 noundef", "4 bytes does not fit"),
        ('scalar = "float64", value = 1', "float", "which has 4"),
        ('scalar = "float32", value = [1, 2]', "<4 x float> noundef", "which has 16"),
        ('scalar = "int64", value = 1', "i32* nocapture", "a scalar does not fit"),
    ],
)
def test_an_argument_of_another_kind_or_size_is_refused(read, argument, emitted, expected):
    with pytest.raises(InputError, match=expected):
        completed(read(f"{{ {argument} }}"), [[emitted]])


@pytest.mark.parametrize(
    ("emitted", "size"),
    [("<3 x float>", 16), ("[3 x i32]", 12), ("%struct.S", 12), ("ptr byval(%struct.S)", 12)],
)
def test_a_list_is_a_vector_or_a_struct(read, emitted, size):
    launch = read('{ scalar = "float32", value = [1, 2, 3] }')
    assert only_argument(launch, emitted).values.nbytes == size


def built_in_launches():
    for kernel in builtin_kernels():
        if kernel.name.startswith("timed-"):
            signature = [GLOBAL if "buffer" in a else "%struct.S" for a in kernel.launch["args"]]
            yield completed(kernel.launch, [signature])


def test_a_built_in_launch_is_checked_on_few_work_items():
    for launch in built_in_launches():
        small = checked_launch(launch, "run")
        output = small.buffers[0]
        assert np.prod(small.local_size) < np.prod(small.global_size) <= 1024
        assert (output.expect.shape, output.expect.dtype) == (
            output.values.shape,
            output.values.dtype,
        )


def test_a_built_in_launch_grows_on_a_gpu_but_not_on_the_host():
    bytes_in_100_microseconds = 3.35e12 * 100e-6  # On an H100.
    for launch in built_in_launches():
        assert for_device(launch, 0)["global_size"] == launch["global_size"]
        buffers = [spec for spec in for_device(launch, 80 * 2**30)["args"] if spec["buffer"]]
        assert 4 * sum(spec["period"] for spec in buffers) <= 64 * 2**20
        if launch["reference"] in ("stream", "reduce", "stencil", "struct", "call"):
            assert 4 * sum(spec["length"] for spec in buffers) >= bytes_in_100_microseconds
