import soare


def test_the_tables_give_rages_cost_and_show_that_it_pulls_the_right_arm():
    lines = soare.tables(["RAGE"], runs=2, jobs=1).splitlines()
    cost, efficiency = (line.split("|")[2:-1] for line in lines if line.startswith("| RAGE"))
    assert [float(ratio) > 1 for ratio in cost[1::3]] == [True] * 3
    assert [float(share.strip(" %")) > 95 for share in efficiency] == [True] * 3
