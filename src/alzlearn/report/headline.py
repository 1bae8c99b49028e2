"""The answers and their evidence, for the front page, notebook 7 and the README alike."""

import re
from collections.abc import Iterator

import pandas as pd
from IPython.display import HTML, DisplayObject, Image, Markdown
from matplotlib.figure import Figure

from alzlearn.evaluation.results import ESTIMATE, mean_over_sets, pick_metrics, select
from alzlearn.evaluation.tasks import AD_VS_HC
from alzlearn.plots.display import Link, table_html
from alzlearn.plots.style import GREY, as_png, colour, draw_intervals, panels
from alzlearn.plots.words import (
    DATA_NAMES,
    METRIC_NAMES,
    estimate_text,
    in_a_list,
    in_points,
    with_labels,
)
from alzlearn.studies.verdicts import (
    IDEAS,
    MEAN,
    REAL_COHORTS,
    VARIANTS,
    claimed_scores,
    cohort_gains,
    judge_claims,
)

# For a reader who has met none of the data sets.
PLAIN_NAMES = {
    "csf": "spinal fluid", "mci_fdg": "brain scans", "darwin": "handwriting", MEAN: "their mean",
    "mnist": "digits", "cifar10": "photographs", "svhn": "house numbers", "adni": "ADNI",
}  # fmt: skip
IDEA_WORDS = {"MLAR": "people with no diagnosis", "NDDL": "noisy copies"}
# Where each kind of claim is measured.
ON_IMAGES = "04_nddl_benchmarks.ipynb#Our-result"
ON_ADNI = {
    "MLAR": "03_mlar_vs_lapsvm_vs_svm.ipynb#Our-result",
    "NDDL": "05_nddl_adni.ipynb#Our-result",
}
ON_COHORTS, ON_VERDICTS = "07_verdict.ipynb#On-real-dementia-data", "07_verdict.ipynb#The-verdicts"
OPENINGS = {
    "MLAR": "**MLAR** (manifold learning with affinity regularization) also learns from people who "
    "have no diagnosis, which its paper says adds {:.1f} percentage points of accuracy",
    "NDDL": "**NDDL** (noisy deep dictionary learning) also learns from noisy copies of its data, "
    "which its paper says adds {:.1f} points",
}
ABOUT_COHORTS = (
    "MLAR without its paper's idea is a plain [SVM](../docs/glossary.md#SVM), and NDDL without "
    "its copies is called DDL. The [mean's interval]"
    "(../docs/methods.md#The-mean-gain-over-cohorts) is wide, as a few cohorts say little "
    "about others. None of them is ADNI, so this is evidence and no verdict.\n\n"
    "A researcher would first try [logistic regression](../docs/glossary.md#Logistic-regression). "
    "If a method trails it no more than its plain twin does, the paper's idea is not to blame."
)
ABOUT_VERDICTS = (
    "MNIST holds handwritten digits, and CIFAR-10 small photographs. CNN, DBN and SDAE are kinds "
    "of neural network. Each claim is held against the best [reading](../docs/glossary.md#Reading) "
    "of its paper, by [fixed rules](../docs/methods.md#Verdicts)."
)
UNITS = "in percent or percentage points, with 95% intervals in square brackets."
COUNTS = ("no", "one", "two", "three")
OUR_COLUMNS = ["method", "data", "measure", "ours", "beside"]
# A quoted network's figure is far from ours if it is this much higher.
FAR = 0.1


class Headline:
    """A run's results.csv and differences.csv, held against the papers' claims."""

    def __init__(self, results: pd.DataFrame, differences: pd.DataFrame) -> None:
        self.results, self.differences = results, differences
        self.claims = judge_claims(results, differences)
        # Those that were tested on their own data, and are not about a borrowed baseline.
        self.judged = self.claims.query("value.notna() and verdict != 'no verdict'")
        self.on_images = select(self.judged, claim="NDDL accuracy", task="ten classes")

    def answers(self) -> list[DisplayObject]:
        """One or two sentences for each paper, and one figure."""
        alt = "A claimed value is ruled out wherever its dashed line misses our margin of error."
        return [Markdown("\n\n".join(self.paragraphs())), Image(as_png(self.figure()), alt=alt)]

    def on_cohorts(self) -> list[DisplayObject]:
        """What each paper's idea adds on the real cohorts, and how it stands to a baseline."""
        adds = "What each paper's idea adds on real data, in balanced accuracy, with 95% intervals."
        leads = "Each method's lead over logistic regression, in points, with 95% intervals."
        return [
            *_shown(self.gain_table(), adds),
            Markdown(ABOUT_COHORTS),
            *_shown(logistic_table(self.differences), leads, folded=True),
        ]

    def verdicts(self, *, linked: bool = True) -> list[DisplayObject]:
        """Every claim. Link them only where the notebooks' pages hold these results."""
        judged, every = (verdict_table(rows, linked=linked) for rows in (self.judged, self.claims))
        return [
            *_shown(judged, f"The claims that could be tested on their own data, {UNITS}"),
            Markdown("\n\n".join([f"{ABOUT_VERDICTS} {self.count()}", *image_notes(self.results)])),
            *_shown(every, f"Every claim, {UNITS}", folded=True),
        ]

    def fill(self, readme: str) -> str:
        """The text with a fresh block between each `<!-- name -->` and `<!-- end of name -->`."""
        blocks = {
            "answers": self.paragraphs(),
            "headline": [_markdown(verdict_table(self.judged)), *image_notes(self.results)],
            "cohorts": [_markdown(self.gain_table())],
            "logistic": [_markdown(logistic_table(self.differences))],
            "ours": [_markdown(pd.DataFrame(_our_methods(self.results), columns=OUR_COLUMNS))],
        }

        def filled(marks: re.Match) -> str:
            text = "\n\n".join(blocks[marks[2]]).replace("](../docs/", "](docs/")
            # The README has notebook 7's sections too, so a link to one of them stays on the page.
            text = re.sub(r"07_verdict\.ipynb(#[\w-]+)", lambda link: link[1].lower(), text)
            return f"{marks[1]}{text}\n"

        marked = rf"(<!-- ({'|'.join(blocks)}) -->\n).*?(?=<!-- end of \2 -->)"
        return re.sub(marked, filled, readme, flags=re.DOTALL)

    def _ideas(self) -> Iterator[tuple[str, pd.Series, pd.DataFrame]]:
        """Each paper, the gain that it claims in telling AD from controls, and ours elsewhere."""
        for paper in IDEAS:
            claims = select(self.claims.query("is_gain"), paper=paper, task=AD_VS_HC)
            yield paper, claims.iloc[0], cohort_gains(self.differences, paper)

    def paragraphs(self) -> list[str]:
        """What could be tested, and then one or two sentences for each paper."""
        tested = "Both papers used ADNI, a large study of Alzheimer's disease"
        if (self.claims["tested_on"] == "adni").any():
            tested += (
                ". This run draws from your download at the papers' group sizes, so these are not "
                "the papers' own subjects."
            )
        else:
            tested += (
                " whose data is not public, so their claims about it stay open. We tested the same "
                "ideas on public data."
            )
        mlar, nddl = (
            f"{OPENINGS[paper].format(100 * claim['claimed'])}; {_on_dementia(claim, gains)}."
            for paper, claim, gains in self._ideas()
        )
        return [f"{tested} After ± comes the margin of error.", mlar, f"{nddl} {self._images()}"]

    def _images(self) -> str:
        if self.on_images.empty:
            return "This run did not test its claims on images at full size."
        found = in_a_list(
            f"comes close to the claim on {PLAIN_NAMES[row.dataset]}"
            if row.verdict == "replicates"
            else f"scores {row.value:.0%} on {PLAIN_NAMES[row.dataset]}, "
            f"where {row.claimed:.0%} is claimed"
            for row in self.on_images.itertuples()
        )
        gains = select(self.judged, claim="Noise helps", task="ten classes")
        if set(gains["verdict"]) == {"does not replicate"}:
            found += ", and the copies do not give the claimed gain"
        return f"On [the paper's own image tests]({ON_VERDICTS}) it {found}."

    def count(self) -> str:
        """How many claims got each verdict."""
        decided, others = (
            ", ".join(f"{n} “{verdict}”" for verdict, n in rows["verdict"].value_counts().items())
            for rows in (self.judged, self.claims.drop(self.judged.index))
        )
        n_claims, n_judged = len(self.claims), len(self.judged)
        if not n_judged:
            return f"None of the {n_claims} claims could be judged: {others}."
        return f"Of {n_claims} claims, {n_judged} were judged: {decided}. The rest: {others}."

    def gain_table(self) -> pd.DataFrame:
        """What each paper's idea adds on each real cohort and on average, beside its claim."""
        columns = {}
        for paper, claim, gains in self._ideas():
            if len(gains):
                _, low, high = gains.iloc[-1]
                named = gains.rename(PLAIN_NAMES).iterrows()
                columns[f"{paper} over {IDEAS[paper][1]}"] = {
                    **{name: estimate_text(*row, signed=True) for name, row in named},
                    "claimed on ADNI": in_points(claim["claimed"]),
                    "is that excluded?": "no" if low <= claim["claimed"] <= high else "yes",
                }
        return pd.DataFrame(columns).fillna("not run").reset_index(names="data")

    def figure(self) -> Figure:
        """Each paper's gain on dementia data and NDDL's accuracy on images, beside the claims."""
        images = self.on_images.set_index("dataset").rename(PLAIN_NAMES)
        figure, axes = panels(2 if images.empty else 3, (3.1, 2.7))
        for ax, (paper, claim, gains) in zip(axes, self._ideas(), strict=False):
            if claim["tested_on"] == "adni":
                gains.loc["adni"] = claim[ESTIMATE]
            if len(gains):
                shades = [colour(paper) if name in (MEAN, "adni") else GREY for name in gains.index]
                draw_intervals(ax, gains.rename(PLAIN_NAMES), color=shades)
            ax.axvline(0, color=GREY, linewidth=0.8)
            mark = ax.axvline(100 * claim["claimed"], color="k", linestyle="--")
            ax.set(title=f"{paper}: gain from\n{IDEA_WORDS[paper]}", xlabel="percentage points")
        for ax in axes[2:]:
            draw_intervals(ax, images, color=colour("NDDL"))
            for at, claimed in enumerate(images["claimed"]):
                ax.vlines(100 * claimed, at - 0.4, at + 0.4, color="k", linestyle="--")
            ax.set(title="NDDL: accuracy on\nthe paper's images", xlabel="percent", xlim=(0, 104))
        (ours,) = axes[0].plot([], [], "o-", color=GREY)
        labels = ["what the paper claims", "what we measured, with its margin of error"]
        figure.legend([mark, ours], labels, loc="outside lower center", ncols=2, frameon=False)
        return figure


def _on_dementia(claim: pd.Series, gains: pd.DataFrame) -> str:
    on_adni = claim["tested_on"] == "adni"
    if not on_adni and gains.empty:
        return "this run did not test that on real data"
    value, low, high = claim[ESTIMATE] if on_adni else gains.iloc[-1]
    gain = f"{in_points(value)}\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}{50 * (high - low):.1f}"
    if on_adni:
        return f"on your ADNI subjects it adds [{gain}]({ON_VERDICTS}) ({_verdict_words(claim)})"
    n_sets = len(gains.drop(MEAN, errors="ignore"))
    where = f"{COUNTS[n_sets]} public dementia data {'set' if n_sets == 1 else 'sets'}"
    if high < claim["claimed"]:
        meaning = "rules out a gain of that size there"
    else:
        meaning = "does not rule out the claimed gain"
    return f"on {where} it adds [{gain}]({ON_COHORTS}), which {meaning}"


def verdict_table(claims: pd.DataFrame, *, linked: bool = False) -> pd.DataFrame:
    """Verdicts in words. If `linked`, each is a `Link` to the section that measures it.

    "ours" is always from the claim's own data set. Other real data stands under "evidence".
    """
    rows = []
    for _, claim in claims.iterrows():
        on_adni, signed, words = claim["dataset"] == "adni", claim["is_gain"], _verdict_words(claim)
        address = ON_ADNI[claim["paper"]] if on_adni else ON_IMAGES
        ours = "" if pd.isna(claim["value"]) else estimate_text(*claim[ESTIMATE], signed=signed)
        row = {
            "claim": claim["claim"],
            "about": f"ADNI, {claim['task']}" if on_adni else DATA_NAMES[claim["dataset"]],
            "paper": format(100 * claim["claimed"], "+.2f" if signed else ".2f"),
            "ours": ours,
            "verdict": Link(words, address) if linked else words,
        }
        if claim["evidence"]:
            row["evidence from other data"] = claim["evidence"]
        rows.append(row)
    return pd.DataFrame(rows).fillna("")


def _verdict_words(claim: pd.Series) -> str:
    """A claim's verdict, and whether the claimed value is excluded where that would surprise."""
    verdict = claim["verdict"]
    if verdict == "inconclusive":
        excluded = "excluded" if claim["claim_excluded"] else "not excluded"
        return f"inconclusive; the claimed value is {excluded}"
    if verdict != "replicates" or claim["ci_high"] >= claim["claimed"]:
        return verdict
    if claim["is_gain"]:
        return "replicates; the claimed value is excluded"
    margin = "five points" if claim["dataset"] == "adni" else "one point"
    return f"replicates within {margin}; the claimed value is excluded"


def logistic_table(differences: pd.DataFrame) -> pd.DataFrame:
    """Each method's lead over logistic regression, with and without its paper's idea."""
    leads = select(differences, dataset=REAL_COHORTS, versus_method="Logistic", setting="")
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for paper, (protocol, rival) in IDEAS.items():
        for method in (paper, rival):
            found = select(leads, protocol=protocol, method=method, variant=VARIANTS[paper])
            for lead in select(found, metric=["balanced_accuracy", "auc"]).itertuples():
                measure = METRIC_NAMES[lead.metric]
                estimate = lead.value, lead.ci_low, lead.ci_high
                row = rows.setdefault((method, measure), {"method": method, "measure": measure})
                row[PLAIN_NAMES[lead.dataset]] = estimate_text(*estimate, signed=True)
    return pd.DataFrame(rows.values()).fillna("not run")


def image_notes(results: pd.DataFrame) -> list[str]:
    """What the paper's own nearest neighbour scores, and how our networks stand to its quotes."""
    ours = select(results, protocol="test_set", setting="").merge(claimed_scores())
    notes = []
    if len(rows := select(ours, method="NDDL", variant="as_printed")):
        found = (f"{row.value:.1%} on {DATA_NAMES[row.dataset]}" for row in rows.itertuples())
        notes.append(
            "The NDDL paper names both a neural network and a nearest neighbour as its classifier. "
            f"As published, with the nearest neighbour, NDDL scores {in_a_list(found)}."
        )
    networks = select(ours, method=["DBN", "SDAE", "CNN"], dataset="cifar10")
    is_far = networks["claimed"] - networks["value"] > FAR
    sides = [
        f"{words} for the "
        + in_a_list(
            f"{n.method} ({n.value:.1%} against {n.claimed:.1%})" for n in rows.itertuples()
        )
        for words, rows in (("fall far short", networks[is_far]), ("come close", networks[~is_far]))
        if len(rows)
    ]
    if sides:
        notes.append(
            "It also quotes the scores of three [neural networks](../docs/baselines.md) on "
            f"CIFAR-10. Our own versions {', but '.join(sides)}."
        )
    return notes


def _our_methods(results: pd.DataFrame) -> Iterator[list[str]]:
    ours = select(results, notebook="06_beyond_the_papers")
    errors = with_labels(pick_metrics(select(ours, method=["Ensemble", "SVM"]), ["error"]))
    groups = {"The benchmarks that shaped it": select(errors, protocol="official_transductive")}
    for data, rows in select(errors, protocol="held_out_transductive").groupby("data", sort=False):
        groups[f"Held out: {data}"] = rows
    for data, rows in groups.items():
        if len(rows):
            ensemble, svm = (estimate_text(*row) for row in mean_over_sets(rows).to_numpy())
            sets = rows.drop_duplicates("dataset")
            if n_simulated := sum(sets["data_kind"] == "simulated"):
                data += f" (mean of {len(sets)}, {n_simulated} simulated)"
            yield ["`ManifoldEnsemble`", data, "error, 100 labels", ensemble, f"tuned SVM {svm}"]

    final = select(results, protocol="test_set", metric="accuracy", setting="")
    for _, row in with_labels(select(final, method="ConvDictionary")).iterrows():
        network = select(final, method="CNN", dataset=row["dataset"])[ESTIMATE].to_numpy()
        beside = "".join(f"small CNN {estimate_text(*each)}" for each in network)
        accuracy = estimate_text(*row[ESTIMATE])
        yield ["`ConvDictionaryClassifier`", row["data"], "accuracy", accuracy, beside]


def _shown(table: pd.DataFrame, caption: str, *, folded: bool = False) -> list[HTML]:
    return [] if table.empty else [HTML(table_html(table, caption, index=False, folded=folded))]


def _markdown(table: pd.DataFrame) -> str:
    header = [name[0].upper() + name[1:] for name in table.columns]
    rows = (header, ["---"] * len(header), *table.to_numpy())
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
