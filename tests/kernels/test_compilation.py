import re
from pathlib import Path

import pytest

import partpaint_kernels
from support.commands import python


@pytest.mark.parametrize("arch", [75, 80, 87, 89, 90, 120])
def test_every_kernel_compiles(arch, paper_model):
    done = python("-m", "support.compile_kernels", arch, paper_model, PYTHONPATH=str(Path(__file__).parents[1]))
    assert done.returncode == 0, done.stderr[-3000:]
    defined = {
        f"{source.stem}.{name}"
        for source in (Path(partpaint_kernels.__file__).parent / "programs").glob("*.py")
        for name in re.findall(r"^def ([a-z]\w*)", source.read_text(), re.MULTILINE)
        if source.stem != "common"
    }
    assert set(done.stdout.split()) == defined
