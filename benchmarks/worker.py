"""The process that ``runner.call`` starts. It stores a function's arrays and its peak memory."""

import json
import pkgutil
import sys

import numpy as np

from benchmarks.machine import peak_megabytes

if __name__ == "__main__":
    function, arguments, out = sys.argv[1:]
    result = pkgutil.resolve_name(function)(**json.loads(arguments))
    np.savez(out, **{"megabytes": peak_megabytes()} | result)
