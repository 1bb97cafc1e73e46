from tests.psd_runs import default, folder, gammas, mixed, scale, trained  # noqa: F401
