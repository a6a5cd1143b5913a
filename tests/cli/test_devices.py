import re


def test_devices_lists_an_opencl_device(cuemem):
    assert re.search(r"opencl +\d+:\d+ .*the default", cuemem("devices").out)
