import gzip
import hashlib
import io
import socket
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from builders.cohorts import write_open_cohorts
from builders.images import write_cifar10

from alzlearn.datasets import download
from alzlearn.datasets.download import OPEN_COHORTS, SOURCES, Source, download_all
from alzlearn.datasets.images import load_images

CONTENT = np.random.default_rng(0).bytes(5000)
PACKED = gzip.compress(CONTENT)
FAULTS = ["dead", "gone", "cut", "short", "wrong"]


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def everything_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def archive_of(members):
    """Pack names with their bytes, or with the target of a link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                tar.addfile(member)
            else:
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


class Mirror(BaseHTTPRequestHandler):
    """Answers /<behaviour>/<file>."""

    def do_GET(self):
        self.server.asked.append(self.path)
        _, behaviour, name = self.path.split("/")
        if behaviour == "gone":
            return self.send_error(404)
        whole = self.server.files[name]
        body = {"good": whole, "wrong": whole[::-1]}.get(behaviour, whole[:1000])
        self.send_response(200)
        self.send_header("Content-Length", str(len(whole if behaviour == "cut" else body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def catalogue(monkeypatch):
    """Empty the list of sources, so that no test can reach a real address."""
    monkeypatch.setattr(download, "SOURCES", {})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return download.SOURCES


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.asked = {}, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def publish(server, catalogue):
    """Give a function that offers a file on mirrors that behave as told."""
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))  # never listens, so connections are refused

        def publish(path, *behaviours, content=CONTENT, files=None):
            data_set, name = path.split("/")
            ports = {"dead": dead.getsockname()[1]}
            mirrors = tuple(
                f"http://127.0.0.1:{ports.get(kind, server.server_port)}/{kind}/"
                for kind in behaviours
            )
            server.files[name] = content
            digests = {file: sha256(held) for file, held in (files or {path: CONTENT}).items()}
            catalogue[data_set] = [Source(name, mirrors, sha256(content), digests)]

        yield publish


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_download_leaves_nothing_and_says_where_it_looked(tmp_path, publish, fault):
    publish("svhn/a.mat", fault)
    with pytest.raises(FileNotFoundError, match=rf"(?s)svhn.*/{fault}/a\.mat.*make data"):
        download_all(tmp_path)
    assert everything_in(tmp_path) == []


def test_mirrors_are_tried_in_turn_until_one_is_good(tmp_path, publish, server):
    publish("svhn/a.mat", *FAULTS, "good", "spare")
    data = tmp_path / "my data"
    download_all(data)
    assert server.asked == [f"/{kind}/a.mat" for kind in [*FAULTS[1:], "good"]]
    assert everything_in(data) == ["svhn", "svhn/a.mat"]
    assert (data / "svhn/a.mat").read_bytes() == CONTENT


def test_a_download_is_as_readable_as_any_new_file(tmp_path, publish):
    publish("svhn/a.mat", "good")
    download_all(tmp_path)
    (tmp_path / "plain").touch()
    assert (tmp_path / "svhn/a.mat").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_one_failing_set_does_not_stop_the_others(tmp_path, publish):
    publish("cifar10/a.bin", "wrong")
    publish("svhn/b.mat", "good")
    with pytest.raises(FileNotFoundError, match=r"(?s)cifar10.*wrong checksum") as error:
        download_all(tmp_path)
    assert "svhn" not in str(error.value)
    assert everything_in(tmp_path) == ["svhn", "svhn/b.mat"]


def test_names_choose_the_sets_and_a_misspelt_one_fetches_nothing(tmp_path, publish, server):
    publish("fdg_template/a.nii", "good")
    publish("svhn/b.mat", "good")
    with pytest.raises(ValueError, match=r"'shvn'.*fdg_template, svhn"):
        download_all(tmp_path, ["fdg_template", "shvn"])
    assert server.asked == []
    download_all(tmp_path, ["svhn"])
    assert server.asked == ["/good/b.mat"]


@pytest.mark.parametrize(
    ("published", "held"),
    [("mnist/a.gz", "mnist/a.gz"), ("fdg_template/a.nii", "fdg_template/a.nii.gz")],
)
def test_valid_content_in_another_wrapper_is_untouched(tmp_path, publish, server, published, held):
    publish(published, "good")
    rewrapped = gzip.compress(CONTENT, compresslevel=1, mtime=1)
    (tmp_path / held).parent.mkdir()
    (tmp_path / held).write_bytes(rewrapped)
    download_all(tmp_path)
    assert server.asked == []
    assert (tmp_path / held).read_bytes() == rewrapped


@pytest.mark.parametrize(
    "damaged",
    [b"", b"<html>", PACKED[:2000], PACKED[:10] + bytes([255]) * 99, gzip.compress(CONTENT[1:])],
    ids=["empty", "error page", "cut off", "garbled", "other content"],
)
def test_a_damaged_copy_is_replaced_once(tmp_path, publish, server, damaged):
    publish("mnist/a.gz", "good", content=PACKED)
    (tmp_path / "mnist").mkdir()
    (tmp_path / "mnist/a.gz").write_bytes(damaged)
    download_all(tmp_path)
    download_all(tmp_path)
    assert server.asked == ["/good/a.gz"]
    assert (tmp_path / "mnist/a.gz").read_bytes() == PACKED


def test_an_archive_unpacks_to_where_the_loader_looks(tmp_path, publish):
    write_cifar10(tmp_path / "original")
    (source,) = SOURCES["cifar10"]
    files = {file: (tmp_path / "original" / file).read_bytes() for file in source.files}
    members = {file.removeprefix("cifar10/"): content for file, content in files.items()}
    publish("cifar10/a.tar.gz", "good", content=archive_of(members), files=files)
    download_all(tmp_path / "fetched")
    assert everything_in(tmp_path / "fetched") == everything_in(tmp_path / "original")
    fetched, original = (load_images("cifar10", tmp_path / at) for at in ("fetched", "original"))
    np.testing.assert_array_equal(fetched.X, original.X)


def test_only_the_expected_members_leave_an_archive(tmp_path, publish):
    members = {"../stray": b"x", "link": "..", "link/stray": b"x", "wanted": CONTENT}
    files = {"cifar10/wanted": CONTENT}
    publish("cifar10/a.tar.gz", "good", content=archive_of(members), files=files)
    download_all(tmp_path / "data")
    assert everything_in(tmp_path) == ["data", "data/cifar10", "data/cifar10/wanted"]


def test_an_archive_without_the_expected_member_leaves_no_file(tmp_path, publish):
    files = {"cifar10/wanted": CONTENT}
    publish("cifar10/a.tar.gz", "good", content=archive_of({"other": CONTENT}), files=files)
    with pytest.raises(FileNotFoundError, match="holds no file wanted"):
        download_all(tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", OPEN_COHORTS)
def test_a_cohort_is_downloaded_to_where_its_loader_looks(tmp_path, server, catalogue, name):
    write_open_cohorts(tmp_path / "original")
    mirror = f"http://127.0.0.1:{server.server_port}/good/"
    catalogue[name] = []
    for source in SOURCES[name]:
        (file,) = source.files
        content = server.files[source.name] = (tmp_path / "original" / file).read_bytes()
        digest = sha256(content)
        catalogue[name].append(Source(source.name, (mirror,), digest, {file: digest}))
    download_all(tmp_path / "data")
    fetched, original = (OPEN_COHORTS[name](tmp_path / folder) for folder in ("data", "original"))
    assert fetched.features.equals(original.features)


@pytest.mark.parametrize("name", ["fdg_template", "mci_fdg", "darwin", "mnist", "cifar10"])
def test_real_copies_match_the_recorded_checksums(tmp_path, catalogue, data_folder, capsys, name):
    (tmp_path / name).symlink_to(data_folder(name))
    catalogue[name] = [replace(source, mirrors=()) for source in SOURCES[name]]
    download_all(tmp_path)
    assert f"{name}: ready" in capsys.readouterr().out
