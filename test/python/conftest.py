import sys

from harness import ROOT

sys.path[:0] = [str(ROOT / "src/client/python"), str(ROOT / "test/golden")]
