"""The comparison as a picture: a panel for each workload, on a log scale."""

from matplotlib.figure import Figure

from bench.engines import PEERS


def plot(results, columns, title, path):
    """`results` maps workload and engine to its figures."""
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    colours = dict(zip(["gridsql", *PEERS], ["black", "C0", "C1", "C2", "C4", "C3"], strict=True))
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for panel, (work, engines) in zip(panels, results.items(), strict=True):
        for place, (name, colour) in enumerate(colours.items()):
            if name in engines:
                across = [column + (place - 2.5) * 0.14 for column in range(len(columns))]
                panel.bar(across, engines[name], 0.14, color=colour, label=name, log=True)
        panel.set_xticks(range(len(columns)), [column.replace(", ", "\n") for column in columns], fontsize=9)
        panel.set_title(work)
    figure.suptitle(f"{title}: lower is better")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=90)
