import pytest

from studyweave.loading.collection_file.load import load_collection


@pytest.fixture
def write(tmp_path):
    """Write a small table, given with spaces between cells and | between rows, as TSV."""

    def write(name, table):
        rows = ["\t".join("" if cell == "_" else cell for cell in row.split()) for row in table.split("|")]
        (tmp_path / name).write_text("\n".join(rows) + "\n", encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def load(tmp_path, write):
    """Load a collection file with the keys `top`, and a study for each dict of tables and further `keys`."""

    def load(top, *studies, **options):
        text = top
        for name, study in zip("abcdef", studies, strict=False):
            text += f'\n[[study]]\nname = "{name}"\n{study.get("keys", "")}\n'
            for key in sorted(study.keys() - {"keys"}):
                path = write(f"{name}.{key}.tsv", study[key])
                text += f'{key} = "{path.name}"\n'
        (tmp_path / "studies.toml").write_text(text, encoding="utf-8")
        return load_collection(tmp_path / "studies.toml", **options)

    return load
