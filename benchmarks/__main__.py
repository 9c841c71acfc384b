"""Measures gpuprim, its peers and the memory's ceilings in one run, and prints each target."""

from __future__ import annotations

import argparse
import warnings

import numpy as np

import gpuprim as gp
from benchmarks import (
    attention_rows,
    compact_rows,
    count_rows,
    cpu_rows,
    device_rows,
    elementwise_rows,
    group_rows,
    host_rows,
    host_sort_rows,
    index_rows,
    job_rows,
    join_rows,
    kernel_rows,
    lazy_rows,
    long_sort_rows,
    matmul_rows,
    merge_rows,
    quantile_rows,
    ragged_rows,
    random_rows,
    report,
    scale_rows,
    segment_rows,
    shape_rows,
    simulator_rows,
    sort_rows,
    statistics_rows,
    torch_rows,
    unique_rows,
    window_rows,
)

CPU_ROWS = host_rows.CPU_ROWS | host_sort_rows.ROWS | simulator_rows.ROWS | random_rows.CPU_ROWS
CPU_ROWS |= quantile_rows.CPU_ROWS | group_rows.CPU_ROWS | unique_rows.CPU_ROWS | join_rows.CPU_ROWS
CPU_ROWS |= ragged_rows.CPU_ROWS | window_rows.CPU_ROWS | lazy_rows.CPU_ROWS | cpu_rows.ROWS
ROWS = job_rows.ROWS | host_rows.GPU_ROWS | CPU_ROWS | device_rows.ROWS | compact_rows.ROWS
ROWS |= count_rows.ROWS | segment_rows.ROWS | sort_rows.ROWS | matmul_rows.ROWS
ROWS |= attention_rows.ROWS | kernel_rows.ROWS | scale_rows.ROWS | random_rows.GPU_ROWS
ROWS |= elementwise_rows.ROWS | shape_rows.ROWS | index_rows.ROWS | statistics_rows.ROWS
ROWS |= long_sort_rows.ROWS | merge_rows.ROWS | quantile_rows.GPU_ROWS
ROWS |= group_rows.GPU_ROWS | unique_rows.GPU_ROWS | join_rows.GPU_ROWS | ragged_rows.GPU_ROWS
ROWS |= window_rows.GPU_ROWS | lazy_rows.GPU_ROWS | torch_rows.ROWS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {' '.join(ROWS)} (default: all)")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {', '.join(sorted(unknown))}")
    if arguments.write and (arguments.rows or not gp.cuda_available()):
        parser.error("--write needs a GPU and every row, so that the page shows one run")

    warnings.simplefilter("ignore", np.exceptions.ComplexWarning)
    gp.set_device(gp.devices()[0])
    lines = [report.machine(), "", report.HEADER]
    print(*lines, sep="\n", flush=True)
    for name in arguments.rows or ROWS:
        if name not in CPU_ROWS and not gp.cuda_available():
            print(f"| {name} | needs a GPU |")
            continue
        for result in ROWS[name]():
            lines.append(report.line(name, result))
            print(lines[-1], flush=True)
    if arguments.write:
        report.write_page("figures", "\n".join(lines))


if __name__ == "__main__":
    main()
