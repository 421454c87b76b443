import sys
import zipfile

import open_bandit
import pytest


def test_the_example_estimates_each_logger_from_the_others_log(tmp_path, monkeypatch, capsys):
    """Only item 0 is ever clicked, and it is all that the second logger shows."""
    header = "timestamp,item_id,position,click,propensity_score\n"
    logs = {
        "random": [(t, t % 80, 1 + t % 3, int(t % 80 == 0), 1 / 80) for t in range(240)],
        "bts": [(t, 0, 1 + t % 3, 1, 1) for t in range(3)],
    }
    with zipfile.ZipFile(tmp_path / "obp.whl", "w") as wheel:
        for name, rows in logs.items():
            text = header + "".join(",".join(map(str, row)) + "\n" for row in rows)
            wheel.writestr(f"obp/dataset/obd/{name}/all/all.csv", text)
    monkeypatch.setattr(sys, "argv", ["open_bandit.py", "--wheel", str(tmp_path / "obp.whl")])
    with pytest.warns(UserWarning, match="poor overlap"):
        open_bandit.main()
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [float(words[1]) for words in lines if words[:1] == ["IPS"]] == [1, 1 / 80]
