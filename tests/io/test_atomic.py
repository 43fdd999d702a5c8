import os
import struct
import sys

import pytest

import bayesfda as bf
from bayesfda.io.atomic import replacing, staged, write_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It sets modes and ACLs as Linux does.")

ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"


def save_model(path):
    X, y = bf.load_gasoline()
    bf.FunctionalRegressor(bf.Spline(4)).fit(X.iloc[:12, ::50], y[:12]).save(path)


def write_one(path):
    with replacing(path) as unfinished:
        unfinished.write_text("new")


def write_in_a_subfolder(path):
    with staged(path.parent.parent) as scratch:
        (scratch / path.parent.name).mkdir()
        (scratch / path.parent.name / path.name).write_text("new")


@pytest.fixture(params=[save_model, write_one, write_in_a_subfolder])
def write(request):
    return request.param


@pytest.fixture
def target(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "file"


def permissions(path):
    status = path.stat()
    return status.st_mode, status.st_uid, status.st_gid, ACL in os.listxattr(path) and os.getxattr(path, ACL)


def let_read(path, attribute, user):
    """The owner may do anything, this one user may read, and nobody else may do either."""
    nobody = 2**32 - 1
    entries = [(0x01, 7, nobody), (0x02, 4, user), (0x04, 0, nobody), (0x10, 4, nobody), (0x20, 0, nobody)]
    try:
        os.setxattr(path, attribute, struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries))
    except OSError:
        pytest.skip("This file system has no ACLs.")


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_and_owners_but_not_its_date(write, target, mode):
    target.write_text("old")
    target.chmod(mode)
    os.utime(target, (0, 0))
    if os.geteuid() == 0:
        os.chown(target, 1234, 5678)
    before = permissions(target)
    write(target)
    assert permissions(target) == before
    assert target.read_bytes() != b"old"
    assert target.stat().st_mtime > 0
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize("has_acl", [False, True])
def test_a_replaced_file_keeps_its_own_acl_and_not_the_folders(write, target, has_acl):
    target.write_text("old")
    if has_acl:
        let_read(target, ACL, 1234)
    let_read(target.parent, DEFAULT_ACL, 5678)
    before = permissions(target)
    write(target)
    assert permissions(target) == before


@pytest.mark.parametrize("has_acl", [False, True])
def test_a_new_file_gets_what_open_would_give(write, target, has_acl):
    if has_acl:
        let_read(target.parent, DEFAULT_ACL, 1234)
    plain = target.with_name("plain")
    plain.write_text("")
    write(target)
    assert permissions(target) == permissions(plain)


def test_a_link_is_written_through(write, target):
    real = target.with_name("real")
    real.write_text("old")
    target.symlink_to(real)
    write(target)
    assert target.is_symlink()
    assert real.read_bytes() != b"old"


def test_one_file_that_cannot_be_written_stops_them_all(tmp_path):
    first, pipe = tmp_path / "first", tmp_path / "pipe"
    first.write_text("old")
    os.mkfifo(pipe)
    with pytest.raises(OSError, match="pipe': it is a device or a pipe"):
        write_files({first: b"new", pipe: b"new"})
    assert first.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [first, pipe]
