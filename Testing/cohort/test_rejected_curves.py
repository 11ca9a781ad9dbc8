from FocusPoseLib.cohort.page_charts import bullseyes, curve_charts
from FocusPoseLib.storage.report import report


def test_a_rejected_figure_takes_its_curves_off_the_page(sample):
    whole, without = report(sample), report(sample.with_rejection("foreshortened", "ef_percent"))
    assert "LV volume" in "".join(curve_charts(whole)) and bullseyes(whole)
    charts = "".join(curve_charts(without))
    assert "LV volume" not in charts and "LA volume" in charts and not bullseyes(without)
