"""--self-test compares a plugin's CUDA part with its CPU part, here on the stand-in."""

JOB = """[source]
type = synthetic
size = 100x20
format = Y12
[plugin fft]
path = {plugins}/{spectrum}.so
[plugin bright]
path = {plugins}/count_above.so
level = 9
[plugin spare]
path = {plugins}/probe.so
[roi a]
rect = 3, 2, 64, 11
measure = stats, fft, bright
"""


def self_test(command, program, tmp_path, spectrum, status):
    job = JOB.format(plugins=program.parent / "plugins", spectrum=spectrum)
    (tmp_path / "job.ini").write_text(job)
    return command("-c", "job.ini", "--self-test", status=status).out.decode().splitlines()


def test_the_example_passes(command, program, tmp_path):
    assert self_test(command, program, tmp_path, "spectrum", 0)[-3:] == [
        "passed   plugin fft: 16 frames on the GPU agree with the host",
        "skipped  plugin bright: it runs on the host",
        "skipped  plugin spare: no ROI measures it",
    ]


def test_a_cuda_part_that_leaves_out_a_row_fails(command, program, tmp_path):
    last = self_test(command, program, tmp_path, "spectrum_wrong", 1)[-1]
    assert last.startswith("FAILED") and "frame 0: plugin fft on a: spectrum[0] is " in last
