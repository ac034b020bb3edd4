"""lacewing's own kernels are lowered once for each state of its source, and nobody else's are kept."""

import numpy as np
import pytest

import lacewing as lw
from lacewing.compiler import keeping, native
from lacewing.compiler.kernels import kernel
from lacewing.library import special

TABLE = np.array([0.1, np.inf, 3.0])


@kernel
def looked_up(k: int) -> float:
    return TABLE[k]


@pytest.fixture
def lowerings(monkeypatch, tmp_path):
    """Each call is made as by a new process."""
    monkeypatch.setenv("LACEWING_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(native, "_specialise", native._Specialisation)
    made, compile = [], native._compile
    monkeypatch.setattr(native, "_compile", lambda *args: made.append(args) or compile(*args))
    return made


def test_a_kernel_is_lowered_again_only_for_other_arguments_or_other_source(lowerings, monkeypatch):
    assert [native.native(special.expm1)(0.5) for _ in range(2)] == [pytest.approx(np.expm1(0.5))] * 2
    assert len(lowerings) == 1
    native.native(special.expm1)(1)
    monkeypatch.setattr(keeping, "_SOURCE", "edited")
    native.native(special.expm1)(0.5)
    assert len(lowerings) == 3


def test_a_user_s_kernel_or_type_is_never_kept(lowerings):
    assert [native.native(looked_up)(2) for _ in range(2)] == [3, 3] and len(lowerings) == 2
    assert keeping.lasting_name((special.expm1, ("fixed", lambda x: x))) is None


def test_a_kept_kernel_has_its_constants_and_its_faults(lowerings, monkeypatch):
    monkeypatch.setattr(keeping, "lasting_name", lambda item: "looked up")
    assert [native.native(looked_up)(k) for k in range(3)] == TABLE.tolist() and len(lowerings) == 1
    with pytest.raises(lw.LacewingError, match="index 7 is outside an array of length 3"):
        native.native(looked_up)(7)


def test_the_state_of_the_source_follows_an_edit(tmp_path):
    (tmp_path / "inner").mkdir()
    states = []
    for text in ("a = 1", "a = 10"):
        (tmp_path / "inner" / "kernels.py").write_text(text)
        states.append(list(keeping._file_states(str(tmp_path))))
    assert len(states[0]) == 1 and states[0] != states[1]
