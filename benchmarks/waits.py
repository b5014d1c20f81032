"""What a user of Python or of the service waits for, on small and large inputs."""

import os
import re
import time
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import corisk
from benchmarks.file_scoring import clinic_list
from benchmarks.processes import measure
from benchmarks.serving import NOTHING_OVERRIDES, PATHWAY, patients_of_the_equation
from benchmarks.testbed import charts
from benchmarks.testbed.audit import predict
from benchmarks.testbed.patients import generate, records
from benchmarks.testbed.server import environment_of, serving
from benchmarks.testbed.versions import cohort_of, new_home, stored_model
from corisk.console import print_table
from pipelines.graphs.equations import load_equation
from pipelines.models import MODELS
from pipelines.training.fitting import fit_version
from pipelines.training.options import TrainingOptions
from pipelines.training.search.workers import Workers
from scoring.inference.scorer import Scorer
from service.access import accounts
from service.store.database import open_database

AUDIT_ROWS, AT_ONCE = 1_000_000, 50_000
SIZES = 0, 1_000, 10_000
PASSWORD = "a few unrelated words"


def milliseconds(work, repeats=9):
    def once():
        started = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - started)

    return f"{median(once() for _ in range(repeats)):,.2f}"


def frames(settings):
    patients = generate(rows=100_000, seed=3).assign(hdl=45.0, region="moderate", diabetes=0)
    patients = patients.rename(columns={"male": "sex", "currentSmoker": "current_smoker"})
    patients = patients.rename(columns={"sysBP": "systolic_bp", "totChol": "total_cholesterol"})
    patients["sex"] = patients["sex"].map({0: "female", 1: "male"})
    for stored in (stored_model(), load_equation("score2")):
        model = corisk.Model(stored, 1, settings)
        for method, rows in product((model.predict, model.explain), (100, 100_000)):
            label = f"{model.name}.{method.__name__}, {rows:,} rows"
            yield label, milliseconds(partial(method, patients[:rows], all_eligible=True), 3)
    pathway, adults = corisk.load(PATHWAY), clinic_list(100_000)
    for rows in (100, 100_000):
        label = f"{PATHWAY}.assess, {rows:,} rows"
        yield label, milliseconds(partial(pathway.assess, adults[:rows]), 3)


def requests(settings):
    started = time.perf_counter()
    with (
        serving(settings, cds_models=f"framingham-office,{PATHWAY}") as server,
        open_database(settings) as database,
    ):
        yield "Service start", f"{1000 * (time.perf_counter() - started):,.0f}"
        link = f"/invitation/{accounts.invite(database, 'benchmark')}"
        token = re.search(r'csrf_token" value="([^"]+)', server.get(link).text)[1]
        server.post(link, data={"csrf_token": token, "password": PASSWORD, "again": PASSWORD})

        def timed(method, path, body=None):
            request = server.build_request(method, path, json=body)
            return milliseconds(lambda: server.send(request).raise_for_status())

        yield "One prediction", timed("POST", "/v1/models/framingham/predict", records()[0])
        adult = patients_of_the_equation()[0] | NOTHING_OVERRIDES | {"ldl": 140}
        yield "One assessment", timed("POST", f"/v1/pathways/{PATHWAY}/assess", adult)
        hooks = {each["id"]: each for each in server.get("/cds-services").json()["services"]}
        for route, size in product(("models/framingham-office", f"pathways/{PATHWAY}"), SIZES):
            older = [charts.cholesterol(200, age=40 + i) for i in range(size)]
            chart, name = [*charts.usual_chart(), *older], route.partition("/")[2]
            label = f"{name}, {len(chart):,} resources"
            yield f"FHIR, {label}", timed("POST", f"/v1/{route}/fhir", charts.bundle(chart))
            results = charts.bundle(it for it in chart if it["resourceType"] == "Observation")
            call = charts.hook_call(results=results)
            call["prefetch"] = dict.fromkeys(hooks[name]["prefetch"]) | call["prefetch"]
            yield f"CDS Hooks, {label}", timed("POST", f"/cds-services/{name}", call)
        forms = "/models/framingham", f"/pathways/{PATHWAY}"
        for page in ("/", *forms, "/models/framingham/report.html", "/openapi.json"):
            yield f"Page {page}", timed("GET", page)


def monitoring(settings):
    patients = records(rows=AT_ONCE)
    for first in range(0, AUDIT_ROWS, AT_ONCE):
        named = [record | {"subject": f"p{first + i}"} for i, record in enumerate(patients)]
        predict(settings, stored_model(), named)
    runs = [measure(settings.home, "monitor", "framingham") for _ in range(3)]
    seconds, megabytes, _ = median(runs)
    yield f"corisk monitor, {AUDIT_ROWS:,} rows ({megabytes:.0f} MB)", f"{1000 * seconds:,.0f}"


def explanations():
    cohort = cohort_of(generate(rows=2000))
    for name in (name for name, model in MODELS.items() if model.installed and "+" not in name):
        parts = {"selector": "f-test", "model": name}
        options = TrainingOptions(preset="quick", parts=parts, allow_patient_rows=True)
        scorer = Scorer(fit_version(options, cohort, Workers()).stored)
        patients = iter(cohort.X[scorer.features].to_numpy()[:, None])
        yield name, milliseconds(lambda s=scorer, p=patients: s.assess(next(p)))


def main():
    with TemporaryDirectory() as home:
        settings = new_home(Path(home), stored_model(), stored_model("framingham-office"))
        os.environ.update(environment_of(settings, region="moderate"))
        corisk.register(PATHWAY)
        rows = [*frames(settings), *requests(settings), *monitoring(settings)]
    print_table(["Wait", "ms"], rows)
    print_table(["Model", "ms"], explanations(), "Explaining one patient with 8 inputs")


if __name__ == "__main__":
    main()
