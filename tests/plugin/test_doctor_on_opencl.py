"""`wherry doctor` finds a plug-in's devices, and trains on each."""

from doctor_reports import faults_in, report_of


def test_a_model_is_trained_on_each_device():
    report = report_of()
    assert faults_in(report) == {} and "opencl:1 is " in report["Plug-ins"][1]
    assert report["Train opencl:0"][0] == report["Train opencl:1"][0] == "ok"
