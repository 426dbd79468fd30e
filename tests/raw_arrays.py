"""Simulated Affymetrix arrays, and writers of CEL and CDF files in each of their formats."""

import gzip
import struct
from types import SimpleNamespace

import numpy as np


def make_chip(sizes, columns=None, name="Toy-1"):
    """Probe sets whose pairs of cells lie anywhere on a chip that is not square."""
    sizes = np.asarray(sizes)
    columns = columns or int(np.sqrt(2 * sizes.sum())) + 3
    rows = 2 * sizes.sum() // columns + 2
    cells = np.random.default_rng(0).permutation(columns * rows)[: 2 * sizes.sum()].reshape(2, -1)
    names = [f"{number:05}_at" for number in range(len(sizes))]
    return SimpleNamespace(
        name=name, columns=columns, rows=rows, names=names, sizes=sizes, pm=cells[0], mm=cells[1]
    )


def simulate_probes(sizes, seed, shifts=0.0):
    """One array's perfect matches. All arrays share the genes' levels and the probes' affinities."""
    shared, own = np.random.default_rng(1), np.random.default_rng([2, seed])
    levels = shared.normal(6.5, 2, len(sizes)) + own.normal(0, 0.4, len(sizes)) + shifts
    logs = (
        np.repeat(levels, sizes) + shared.normal(0, 0.8, np.sum(sizes)) + own.normal(0, 0.15, np.sum(sizes))
    )
    raw = (2**logs + own.normal(90, 9, len(logs))) * own.lognormal(0, 0.2)
    return raw.clip(20, 60_000).round(1)


def with_blemish(probes, share, seed=0):
    """Some probes are far too bright, as under a speck of dust."""
    rng = np.random.default_rng(seed)
    return np.where(rng.random(len(probes)) < share, rng.uniform(5000, 20_000, len(probes)).round(1), probes)


def write_cel(path, chip, probes, form="binary"):
    cells = np.full(chip.columns * chip.rows, 77.0)
    cells[chip.pm] = probes
    content = {"text": _text_cel, "binary": _binary_cel, "calvin": _calvin_cel}[form](chip, cells)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)
    return path


def _header(chip):
    library = f"\x14  \x14 {chip.name}.1sq " + "\x14  " * 8 + "\x14 6"
    corners = "".join(f"GridCorner{corner}=1 1\n" for corner in ("UL", "UR", "LR", "LL"))
    return (
        f"Cols={chip.columns}\nRows={chip.rows}\nTotalX={chip.columns}\nTotalY={chip.rows}\nOffsetX=0\nOffsetY=0\n"
        f"{corners}Axis-invertX=0\nAxisInvertY=0\nswapXY=0\n"
        f"DatHeader=[0..46000]  a:CLS=1167 RWS=1167 XIN=3  YIN=3  VE=17        2.0 08/16/01 17:28:31    {library}\n"
        "Algorithm=Percentile\nAlgorithmParameters=Percentile:75;CellMargin:2\n"
    )


def _text_cel(chip, cells):
    rows = (
        f"{at % chip.columns:3}\t{at // chip.columns:3}\t{mean:.1f}\t9.5\t 16\n"
        for at, mean in enumerate(cells.tolist())
    )
    empty = "".join(
        f"\n[{name}]\nNumberCells=0\nCellHeader=X\tY\n" for name in ("MASKS", "OUTLIERS", "MODIFIED")
    )
    table = f"[INTENSITY]\nNumberCells={len(cells)}\nCellHeader=X\tY\tMEAN\tSTDV\tNPIXELS\n{''.join(rows)}"
    return f"[CEL]\nVersion=3\n\n[HEADER]\n{_header(chip)}\n{table}{empty}".replace("\n", "\r\n").encode()


def _binary_cel(chip, cells):
    table = np.zeros(len(cells), "<f4,<f4,<i2")
    table["f0"], table["f1"], table["f2"] = cells, 9.5, 16
    texts = _header(chip).encode(), b"Percentile", b"Percentile:75;CellMargin:2"
    start = struct.pack("<5i", 64, 4, chip.columns, chip.rows, len(cells))
    counted = b"".join(struct.pack("<i", len(text)) + text for text in texts)
    return start + counted + struct.pack("<4i", 2, 0, 0, 0) + table.tobytes()


def _calvin_cel(chip, cells):
    def counted(raw):
        return struct.pack(">i", len(raw)) + raw

    def wide(text):
        return struct.pack(">i", len(text)) + text.encode("utf-16-be")

    parameters = [
        ("affymetrix-array-type", chip.name.encode("utf-16-be").ljust(200, b"\0"), "text/plain"),
        ("affymetrix-cel-cols", struct.pack(">i12x", chip.columns), "text/x-calvin-integer-32"),
        ("affymetrix-cel-rows", struct.pack(">i12x", chip.rows), "text/x-calvin-integer-32"),
    ]
    header = (
        counted(b"affymetrix-calvin-intensity")
        + counted(b"1")
        + wide("")
        + wide("en-US")
        + struct.pack(">i", 3)
    )
    header += b"".join(wide(name) + counted(value) + wide(kind) for name, value, kind in parameters) + bytes(
        4
    )
    group, name = 10 + len(header), wide("Default Group")
    content = (
        struct.pack(">BBiI", 59, 1, 1, group)
        + header
        + struct.pack(">IIi", 0, group + 12 + len(name), 2)
        + name
    )
    for name in ("Intensity", "StdDev"):
        about = wide(name) + struct.pack(">iI", 0, 1) + wide(name) + struct.pack(">biI", 6, 4, len(cells))
        start = len(content) + 8 + len(about)
        values = cells if name == "Intensity" else np.full(len(cells), 9.5)
        content += struct.pack(">II", start, start + 4 * len(cells)) + about + values.astype(">f4").tobytes()
    return content


def write_cdf(path, chip, form="xda"):
    units = []
    for name, start, size in zip(chip.names, chip.sizes.cumsum() - chip.sizes, chip.sizes, strict=True):
        pairs = [("T", chip.pm), ("A", chip.mm)]
        cells = [
            (atom, *divmod(int(places[start + atom]), chip.columns)[::-1], base)
            for atom in range(size)
            for base, places in pairs
        ]
        units.append((name, cells))
    path.write_bytes({"text": _text_cdf, "xda": _xda_cdf}[form](chip, units))
    return path


def _text_cdf(chip, units):
    lines = ["[CDF]", "Version=GC3.0", "", "[Chip]", "Name=lot7", f"Rows={chip.rows}", f"Cols={chip.columns}"]
    lines += [f"NumberOfUnits={len(units)}", f"MaxUnit={len(units)}", "NumQCUnits=0", "ChipReference="]
    headings = "X Y PROBE FEAT QUAL EXPOS POS CBASE PBASE TBASE ATOM INDEX CODONIND CODON REGIONTYPE REGION"
    for number, (name, cells) in enumerate(units, 1):
        counts = f"NumAtoms={len(cells) // 2}", f"NumCells={len(cells)}"
        lines += [
            "",
            f"[Unit{number}]",
            "Name=NONE",
            "Direction=1",
            *counts,
            f"UnitNumber={number}",
            "UnitType=3",
        ]
        lines += ["NumberBlocks=1", "", f"[Unit{number}_Block1]", f"Name={name}", "BlockNumber=1", *counts]
        lines += [
            "StartPosition=0",
            f"StopPosition={len(cells) // 2 - 1}",
            "CellHeader=" + headings.replace(" ", "\t"),
        ]
        lines += [
            f"Cell{at}={x}\t{y}\tN\tcontrol\t{name}\t{atom}\t13\tA\t{base}\tA\t{atom}"
            f"\t{y * chip.columns + x}\t-1\t-1\t99\t"
            for at, (atom, x, y, base) in enumerate(cells, 1)
        ]
    return "\r\n".join([*lines, ""]).encode()


def _xda_cdf(chip, units):
    records = []
    for number, (name, cells) in enumerate(units):
        unit = struct.pack("<HB4iB", 1, 1, len(cells) // 2, 1, len(cells), number, 2)
        block = struct.pack("<2i2B2i64s", len(cells) // 2, len(cells), 2, 1, 0, 0, name.encode())
        packed = (
            struct.pack("<i2Hi2s", atom, x, y, atom, f"{base.lower()}a".encode())
            for atom, x, y, base in cells
        )
        records.append(unit + block + b"".join(packed))
    start = struct.pack("<2i2H3i", 67, 1, chip.columns, chip.rows, len(units), 0, 0)
    start += b"".join(name.encode().ljust(64, b"\0") for name, _ in units)
    positions = np.cumsum([len(start) + 4 * len(units), *map(len, records[:-1])])
    return start + positions.astype("<i4").tobytes() + b"".join(records)
