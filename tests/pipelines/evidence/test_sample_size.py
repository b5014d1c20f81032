from pipelines.evidence.sample_size import patients_needed


def test_rileys_worked_example():
    assert patients_needed(parameters=24, r_squared=0.288, rate=0.174) == 662
