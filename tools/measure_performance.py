#!/usr/bin/env python3
"""Measures the figures of docs/performance.md, and renders its tables and docs/dgemm.svg.

    tools/measure_performance.py measure build [--baseline PREFIX]   # on the GPU machine
    tools/measure_performance.py render                              # anywhere

`measure` stores dgemm_bench's raw results in one JSON file. `render` rewrites the text between
"<!-- BEGIN generated NAME -->" and "<!-- END generated NAME -->", and appends a block that is missing.
NAME is "hardware" or a section's name.
"""

from __future__ import annotations

import argparse
import html
import json
import math
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Table = list[list[str]]

DOCS_DIRECTORY = Path(__file__).resolve().parent.parent / "docs"
FORMAT_VERSION = 1
REHEARSAL_DIVISOR = 128
MIN_BASELINE_RATIO = 0.97
MEMORY_NAMES = {"ordinary": "pageable", "pinned": "pinned", "device": "device"}


class MeasurementError(Exception):
    """A failure that is reported without a traceback."""


@dataclass(frozen=True)
class Benchmark:
    """One process of dgemm_bench or of a script here. The baseline runs it without `peer_flag`."""

    section: str
    arguments: str
    sizes: str
    peer_flag: str = ""


def list_benchmarks(slow_peers: bool) -> list[Benchmark]:
    """The repeat counts are odd, so that each median is one run."""
    native = "gemm --arithmetic native --memory ordinary,pinned"
    lapack = "routines --interface fortran --repeat 1 --routines"
    return [
        Benchmark("dgemm", f"{native} --repeat 11", "2048,4096,8192", "--compare"),
        Benchmark("dgemm", f"{native} --repeat 3", "16384,32768x32768x2048", "--compare"),
        Benchmark("dgemm", f"{native} --repeat 1", "32768", "--compare" if slow_peers else ""),
        Benchmark("emulation", "gemm --memory ordinary,device --repeat 1", "32768"),
        Benchmark("emulation", "gemm --memory device --repeat 5", "4096,8192,16384x16384x2048"),
        *(
            Benchmark("emulation", f"gemm --memory device --repeat 5 --data {kind}", "8192")
            for kind in ("laplace", "log-normal", "kernel")
        ),
        Benchmark(
            "level3",
            "routines --routines dsymm,dsyrk,dsyr2k,dtrmm,dtrsm --interface fortran --repeat 3",
            "16384",
        ),
        Benchmark("level3", "gemm --precision s,c,z --repeat 1", "16384"),
        Benchmark(
            "precisions",
            "routines --routines gemm,symm,syrk,trsm --precision s,d,c,z --interface fortran --repeat 3",
            "4096",
        ),
        Benchmark("lapack", f"{lapack} dpotrf", "16384,32768"),
        Benchmark("lapack", f"{lapack} dpotrf --device-memory 15G", "49152"),
        Benchmark("lapack", f"{lapack} dgetrf,dgetri,dpotri,dtrtri", "16384"),
        Benchmark("decompositions", f"{lapack} dgeqrf", "16384"),
        Benchmark("decompositions", f"{lapack} dsyevd,dgesdd", "8192"),
        Benchmark("linpack", "linpack --repeat 1", "32768,65536"),
        Benchmark("host-batches", "batch --repeat 5", "32,128,512", "--compare"),
        Benchmark("device-batches", "batch --memory device --repeat 5", "16,128,512", "--compare"),
        Benchmark("opencl", "gemm --devices opencl --repeat 3", "16384"),
        Benchmark("numpy", "numpy_benchmark.py", ""),
        Benchmark("python", "linalg_benchmark.py", ""),
    ]


def make_arguments(benchmark: Benchmark, is_rehearsal: bool) -> list[str]:
    """A rehearsal shrinks the problems, and replaces the GPU with the `host` device."""
    arguments = benchmark.arguments.split()
    if not benchmark.sizes:
        return arguments
    if not is_rehearsal:
        return [*arguments, "--sizes", benchmark.sizes]
    is_batch = arguments[0] == "batch"
    divisor = 8 if is_batch else REHEARSAL_DIVISOR
    sizes = ",".join(
        "x".join(str(int(size) // divisor) for size in shape.split("x"))
        for shape in benchmark.sizes.split(",")
    )
    # The host device has no resident batches.
    arguments = ["pinned" if is_batch and argument == "device" else argument for argument in arguments]
    if is_batch:
        arguments += ["--count", "50"]
    if "--devices" not in arguments:
        arguments += ["--devices", "host"]
    return [*arguments, "--min-size", "0", "--sizes", sizes]


def run_bench(prefix: Path, arguments: list[str], timeout: float) -> Json:
    """Returns the run's record. After a failure it has an `error`, and the results printed until then."""
    record: Json = {"command": shlex.join(["dgemm_bench", *arguments])}
    command = [str(prefix / "bin" / "dgemm_bench"), *arguments, "--json"]
    if arguments[0].endswith(".py"):
        record["command"] = f"tools/{arguments[0]} PREFIX"
        command = [sys.executable, str(Path(__file__).resolve().with_name(arguments[0])), str(prefix)]
    start_time = time.monotonic()
    try:
        process = subprocess.run(command, capture_output=True, timeout=timeout, check=False)
        output = process.stdout
        if process.returncode != 0:
            message = process.stderr.decode(errors="replace").strip()[-400:]
            record["error"] = f"exit status {process.returncode}: {message}"
    except subprocess.TimeoutExpired as expired:
        output = expired.stdout or b""
        record["error"] = f"timeout after {timeout:g} s"
    record["seconds"] = round(time.monotonic() - start_time, 2)
    lines = output.decode(errors="replace").splitlines()
    record["results"] = [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]
    return record


def load_results(path: Path) -> Json:
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise MeasurementError(f"cannot read {path}: {error}") from error
    if not isinstance(data, dict) or data.get("format_version") != FORMAT_VERSION:
        raise MeasurementError(f"{path} was not written by `measure` in format {FORMAT_VERSION}")
    try:
        describe_hardware(data)
        for name, build_table in TABLE_BUILDERS.items():
            build_table(Section(data, name))
    except (LookupError, TypeError, ValueError) as error:
        raise MeasurementError(f"{path} is damaged: {error!r}") from error
    return data


def measure(options: argparse.Namespace) -> int:
    builds = {"current": options.prefix}
    if options.baseline:
        builds["baseline"] = options.baseline
    for prefix in builds.values():
        if not (prefix / "bin" / "dgemm_bench").is_file():
            raise MeasurementError(f"{prefix} has no bin/dgemm_bench")
    device_flags = ["--devices", "host"] if options.rehearse else []
    machine = run_bench(options.prefix, ["devices", "--quick", *device_flags], options.timeout)
    if not machine["results"] or not machine["results"][0]["devices"]:
        raise MeasurementError(f"`dgemm_bench devices` found no device: {machine.get('error', 'no error')}")
    data: Json = {"format_version": FORMAT_VERSION, "machine": machine["results"][0], "runs": []}
    if options.results.exists():
        previous = load_results(options.results)
        data["runs"] = [run for run in previous["runs"] if run["section"] not in options.sections]
        if data["runs"] and identify_machine(previous) != identify_machine(data):
            raise MeasurementError(f"{options.results} is from other hardware; measure all sections")

    benchmarks = [entry for entry in list_benchmarks(options.slow_peers) if entry.section in options.sections]
    order = list(builds)
    for benchmark in (entry for entry in benchmarks for _ in range(options.rounds)):
        for build in order:
            arguments = make_arguments(benchmark, options.rehearse)
            if build == "current":
                arguments += benchmark.peer_flag.split()
            run = run_bench(builds[build], arguments, options.timeout)
            data["runs"].append({"section": benchmark.section, "build": build, **run})
            print(f"{run['seconds']:6.1f} s  {build:8} {run['command']}", file=sys.stderr, flush=True)
            # An interrupted measurement keeps its finished runs.
            options.results.write_text(json.dumps(data, indent=1) + "\n", encoding="utf-8")
        # Neither build always gets the cooler GPU.
        order.reverse()
    return print_summary(data)


def identify_machine(data: Json) -> tuple[str, int]:
    return data["machine"]["devices"][0]["name"], data["machine"]["cpu"]["cores"]


def format_case(result: Json) -> str:
    if "case" in result:
        return str(result["case"])
    if "routine" in result:
        return str(result["routine"]).upper()
    if "m" not in result:
        return str(result["n"])
    sizes = [result["m"], result["n"], result["k"]]
    shape = f"{sizes[0]}³" if len(set(sizes)) == 1 else " × ".join(map(str, sizes))
    return f"{shape}, {result['data']}" if "data" in result else shape


class Section:
    """The verified results of one section and build. A rate is the median of its rounds, in GFLOP/s."""

    def __init__(self, data: Json, name: str, build: str = "current") -> None:
        runs = [run for run in data["runs"] if run["section"] == name and run["build"] == build]
        self.commands = list(dict.fromkeys(run["command"] for run in runs))
        self.cases: dict[tuple[str, str], list[Json]] = {}
        for result in (result for run in runs for result in run["results"] if result["verified"]):
            self.cases.setdefault((format_case(result), result["memory"]), []).append(result)

    def list_cases(self, memory: str | None = None) -> list[str]:
        return list(dict.fromkeys(case for case, kind in self.cases if memory in (None, kind)))

    def get_rate(self, case: str, memory: str, peer: str | None = None) -> float | None:
        results = self.cases.get((case, memory), [])
        if peer:
            results = [
                entry
                for result in results
                for entry in result.get("peers", [])
                if entry["name"] == peer and entry.get("verified")
            ]
        return statistics.median(result["gflops"] for result in results) if results else None

    def format_rate(self, case: str, memory: str, peer: str | None = None, unit: float = 1e3) -> str:
        """Formats TFLOP/s by default, or a dash for a rate that was not measured."""
        rate = self.get_rate(case, memory, peer)
        if rate is None:
            return "–"
        return f"{rate / unit:.0f}" if rate / unit >= 100 else f"{rate / unit:.1f}"


def print_summary(data: Json) -> int:
    """Prints each figure with its ratio to the baseline. Returns 1 if a run failed."""
    for name in TABLE_BUILDERS:
        current, baseline = Section(data, name), Section(data, name, "baseline")
        for case, memory in current.cases:
            rate, reference = current.get_rate(case, memory), baseline.get_rate(case, memory)
            line = f"{name:15} {case:22} {MEMORY_NAMES[memory]:9} {rate:10.1f} GFLOP/s"
            if rate and reference:
                remark = "  SLOWER" if rate < MIN_BASELINE_RATIO * reference else ""
                line += f"  {rate / reference:.3f} x the baseline's {reference:.1f}{remark}"
            print(line)
    failed_runs = [run for run in data["runs"] if "error" in run]
    for run in failed_runs:
        print(f"FAILED ({run['build']}): {run['command']}: {run['error']}")
    return 1 if failed_runs else 0


def build_dgemm_table(section: Section) -> Table:
    table = [["m × n × k, TFLOP/s", "Pageable", "cuBLASXt", "Pinned", "cuBLASXt", "cuBLAS, on the device"]]
    for case in sorted(section.list_cases(), key=lambda case: "×" in case):
        row = [case]
        for memory in ("ordinary", "pinned"):
            row += [f"**{section.format_rate(case, memory)}**", section.format_rate(case, memory, "cuBLASXt")]
        table.append([*row, section.format_rate(case, "pinned", "cuBLAS")])
    return table


def build_emulation_table(section: Section) -> Table:
    table = [["m × n × k", "Memory", "TFLOP/s", "Emulated share"]]
    for (case, memory), (result, *_) in section.cases.items():
        share = result["emulated_flops"] / (2 * result["m"] * result["n"] * result["k"])
        table.append([case, MEMORY_NAMES[memory], section.format_rate(case, memory), f"{share:.0%}"])
    return table


def build_level3_table(section: Section) -> Table:
    return [["Routine", "Order", "TFLOP/s, from pageable memory"]] + [
        [case, str(results[0]["n"]), section.format_rate(case, memory)]
        for (case, memory), results in section.cases.items()
    ]


def build_precisions_table(section: Section) -> Table:
    stems = dict.fromkeys(case[1:] for case in section.list_cases())
    return [["TFLOP/s, from pageable memory", *"SDCZ"]] + [
        [stem, *(section.format_rate(prefix + stem, "ordinary") for prefix in "SDCZ")] for stem in stems
    ]


def build_lapack_table(section: Section) -> Table:
    table = [["Routine", "Order", "Seconds, from pageable memory", "TFLOP/s"]]
    for (case, _), results in section.cases.items():
        for order in dict.fromkeys(result["n"] for result in results):
            rounds = [result for result in results if result["n"] == order]
            seconds, rate = (statistics.median(run[key] for run in rounds) for key in ("seconds", "gflops"))
            table.append([case, str(order), f"{seconds:.3f}", f"{rate / 1e3:.1f}"])
    return table


def build_linpack_table(section: Section) -> Table:
    return [["N", "Memory", "TFLOP/s", "Scaled residual"]] + [
        [case, MEMORY_NAMES[memory], section.format_rate(case, memory), f"{results[0]['residual']:.2g}"]
        for (case, memory), results in section.cases.items()
    ]


def build_batch_table(section: Section) -> Table:
    first_results = [results[0] for results in section.cases.values()]
    peers = list(dict.fromkeys(peer["name"] for result in first_results for peer in result.get("peers", [])))
    table = [["Size, GFLOP/s", "Products", "caldgemm", *peers]]
    for (case, memory), result in zip(section.cases, first_results):
        rates = [section.format_rate(case, memory, peer, unit=1) for peer in [None, *peers]]
        table.append([case, str(result["count"]), f"**{rates[0]}**", *rates[1:]])
    return table


def build_opencl_table(section: Section) -> Table:
    return [["m × n × k", "Memory", "TFLOP/s"]] + [
        [case, MEMORY_NAMES[memory], section.format_rate(case, memory)] for case, memory in section.cases
    ]


def build_numpy_table(section: Section) -> Table:
    return [["m × n × k, GFLOP/s", "With the drop-in", "Without"]] + [
        [case, *(section.format_rate(case, memory, peer, unit=1) for peer in (None, "NumPy"))]
        for case, memory in section.cases
    ]


def build_python_table(section: Section) -> Table:
    table = [["Function and order, seconds", "caldgemm", "CuPy", "Ratio"]]
    for (case, memory), (result, *_) in section.cases.items():
        rate, peer_rate = section.get_rate(case, memory), section.get_rate(case, memory, "CuPy")
        if rate and peer_rate:
            gflop = result["gflops"] * result["seconds"]
            table.append(
                [case, f"**{gflop / rate:.3f}**", f"{gflop / peer_rate:.3f}", f"{rate / peer_rate:.1f}"]
            )
    return table


TABLE_BUILDERS: dict[str, Callable[[Section], Table]] = {
    "dgemm": build_dgemm_table,
    "emulation": build_emulation_table,
    "level3": build_level3_table,
    "precisions": build_precisions_table,
    "lapack": build_lapack_table,
    "decompositions": build_lapack_table,
    "linpack": build_linpack_table,
    "host-batches": build_batch_table,
    "device-batches": build_batch_table,
    "opencl": build_opencl_table,
    "numpy": build_numpy_table,
    "python": build_python_table,
}


def format_section(section: Section, table: Table) -> str:
    rows = ["| " + " | ".join(row) + " |" for row in table]
    rows.insert(1, "|" + "---|" * len(table[0]))
    return "\n".join([*rows, "", "```sh", *section.commands, "```"])


def describe_hardware(data: Json) -> str:
    machine = data["machine"]
    device = machine["devices"][0]
    sensors = device["sensors"]
    gpu = f"{device['name']}, {device['memory_bytes'] / 2**30:.0f} GiB"
    if sensors["power_limit_watts"]:
        gpu += f", {sensors['power_limit_watts']:.0f} W"
    if sensors["max_link_generation"] and sensors["max_link_width"]:
        gpu += f", PCIe {sensors['max_link_generation']:.0f} x{sensors['max_link_width']:.0f}"
    lines = [f"- GPU: {gpu}", f"- CPU: {machine['cpu']['cores']} cores of {machine.get('cpu_model')}"]
    links = [
        entry["link_bytes_per_second"]
        for run in data["runs"]
        for result in run["results"]
        for entry in result.get("devices", [])
        if "link_bytes_per_second" in entry
    ]
    if links:
        link = {key: f"{statistics.median(entry[key] for entry in links) / 1e9:.0f}" for key in links[0]}
        lines.append(
            f"- Link, GB/s: {link['up']} host-to-device, {link['down']} device-to-host and {link['duplex']} "
            f"each way at once from pinned memory; {link['staged']} host-to-device from pageable memory"
        )
    lines.append(f"- Software: caldgemm {machine.get('version')}, {machine['cpu']['blas']}")
    return "\n".join(lines)


def draw_chart(section: Section, device_name: str) -> str:
    cases = [case for case in section.list_cases("ordinary") if "×" not in case]
    series = {
        ("cuBLAS, on the device", "#6e7781"): [section.get_rate(case, "pinned", "cuBLAS") for case in cases],
        ("caldgemm", "#0969da"): [section.get_rate(case, "ordinary") for case in cases],
        ("cuBLASXt", "#bc4c00"): [section.get_rate(case, "ordinary", "cuBLASXt") for case in cases],
    }
    max_rate = max(rate for rates in series.values() for rate in rates if rate)
    decade = 10.0 ** math.floor(math.log10(max_rate / 4))
    step = next(factor * decade for factor in (1, 2, 5, 10) if 4 * factor * decade >= max_rate)
    x_positions = [80 + 400 * index // max(len(cases) - 1, 1) for index in range(len(cases))]
    title = f"Native FP64 DGEMM from pageable memory on {device_name}, in TFLOP/s"
    elements = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 325" width="700" font-family="sans-serif" '
        'font-size="13">',
        "<!-- Generated by tools/measure_performance.py. -->",
        '<rect width="700" height="325" fill="#fff"/>',
        f'<text x="20" y="26" font-size="15">{html.escape(title)}</text>',
    ]
    for tick in range(5):
        y = 280 - 58 * tick
        elements.append(f'<path d="M60 {y}H490" stroke="#d8dee4"/>')
        elements.append(f'<text x="52" y="{y + 4}" text-anchor="end">{tick * step / 1e3:g}</text>')
    for x, case in zip(x_positions, cases):
        elements.append(f'<text x="{x}" y="302" text-anchor="middle">{case}</text>')
    for index, ((name, color), rates) in enumerate(series.items()):
        points = " ".join(f"{x},{280 - 58 * rate / step:.0f}" for x, rate in zip(x_positions, rates) if rate)
        if points:
            style = f'fill="none" stroke="{color}" stroke-width="2.5"'
            elements.append(f'<polyline points="{points}" {style}/>')
            elements.append(f'<path d="M506 {96 + 24 * index}h20" {style}/>')
            elements.append(f'<text x="532" y="{100 + 24 * index}">{name}</text>')
    return "\n".join([*elements, "</svg>\n"])


def replace_block(page: str, name: str, text: str) -> str:
    begin, end = f"<!-- BEGIN generated {name} -->", f"<!-- END generated {name} -->"
    if begin not in page and end not in page:
        print(f"appending the missing block {name}", file=sys.stderr)
        page += f"\n{begin}\n{end}\n"
    if page.count(begin) != 1 or page.count(end) != 1 or page.index(end) < page.index(begin):
        raise MeasurementError(f"the page needs one {begin}, followed by one {end}")
    return f"{page[: page.index(begin)]}{begin}\n\n{text}\n\n{page[page.index(end) :]}"


def render(options: argparse.Namespace) -> int:
    data = load_results(options.results)
    page_path = options.docs / "performance.md"
    page = replace_block(page_path.read_text(encoding="utf-8"), "hardware", describe_hardware(data))
    for name, build_table in TABLE_BUILDERS.items():
        section = Section(data, name)
        if section.cases:
            page = replace_block(page, name, format_section(section, build_table(section)))
        else:
            print(f"no verified result for {name}: its block is unchanged", file=sys.stderr)
    page_path.write_text(page, encoding="utf-8")
    dgemm = Section(data, "dgemm")
    if dgemm.list_cases("ordinary"):
        (options.docs / "dgemm.svg").write_text(
            draw_chart(dgemm, identify_machine(data)[0]), encoding="utf-8"
        )
    return print_summary(data)


def parse_sections(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not set(names) <= set(TABLE_BUILDERS):
        raise argparse.ArgumentTypeError(f'"{text}": expected a list of {", ".join(TABLE_BUILDERS)}')
    return names


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    measure_parser = commands.add_parser("measure", help="run the benchmarks, and store their results")
    add = measure_parser.add_argument
    add("prefix", type=Path, help="a build directory or an install prefix")
    add("--baseline", type=Path, metavar="PREFIX", help="alternate with this build, and print the ratios")
    add(
        "--sections",
        type=parse_sections,
        default=list(TABLE_BUILDERS),
        help=f"some of {','.join(TABLE_BUILDERS)}; the file keeps its other sections",
    )
    add("--rounds", type=int, default=1, help="processes for each benchmark and build (default: 1)")
    add("--slow-peers", action="store_true", help="also time the peers at 32768^3")
    add("--timeout", type=float, default=120, help="seconds for each process (default: 120)")
    add("--rehearse", action="store_true", help="tiny sizes on the host device, which needs no GPU")
    render_parser = commands.add_parser("render", help="rewrite the tables and the chart")
    render_parser.add_argument("--docs", type=Path, default=DOCS_DIRECTORY, help="default: docs/")
    for subparser in (measure_parser, render_parser):
        subparser.add_argument(
            "--results",
            type=Path,
            default=DOCS_DIRECTORY / "performance.json",
            help="default: docs/performance.json",
        )
    options = parser.parse_args()
    if options.command == "measure" and options.rehearse and options.results.parent == DOCS_DIRECTORY:
        parser.error(f"--rehearse would overwrite {options.results}; give another --results")
    return options


def main() -> int:
    options = parse_options()
    try:
        return measure(options) if options.command == "measure" else render(options)
    except (MeasurementError, OSError) as error:
        print(f"measure_performance.py: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
