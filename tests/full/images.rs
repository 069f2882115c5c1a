//! Environments from OCI images, served by a real registry on loopback to a user who is not root.

use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use sha2::{Digest, Sha256};
use tar::EntryType;

use crate::support::swe_bench::*;
use crate::support::*;
use crate::tool;

const NOBODY: u32 = 65534;
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const SECRET: &str = "a later commit";
/// It stands in for pytest, and needs a file that the image's build left in the project.
const RUNNER: &str = "#!/bin/sh\ncat built.txt || exit 2\n\
    echo PASSED tests/test_calc.py::Limit::test_low\n\
    grep -q min calc/__init__.py && word=PASSED || word=FAILED\n\
    echo $word tests/test_calc.py::Limit::test_high\n";

fn digest(bytes: &[u8]) -> String {
    let hash = Sha256::digest(bytes);
    format!(
        "sha256:{}",
        String::from_iter(hash.iter().map(|byte| format!("{byte:02x}")))
    )
}

/// A gzipped layer of files and links. A link's content is its target.
fn layer(entries: &[(&str, EntryType, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(name, kind, content) in entries {
        let (content, target) = if kind.is_file() {
            (content, &[][..])
        } else {
            (&[][..], content)
        };
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target);
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        header.set_mtime(1);
        header.set_cksum();
        builder.append(&header, content).unwrap();
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&builder.into_inner().unwrap()).unwrap();
    gzip.finish().unwrap()
}

/// A shell and a few programs, with no C library.
fn system_layer() -> Vec<u8> {
    let [busybox, bash] =
        ["busybox", "bash-static"].map(|name| fs::read(tool("debs/bin").join(name)).unwrap());
    let mut entries = vec![
        ("bin/busybox", EntryType::Regular, &busybox[..]),
        ("bin/bash", EntryType::Regular, &bash),
    ];
    let programs = [
        "bin/sh",
        "bin/cat",
        "bin/grep",
        "bin/sed",
        "bin/touch",
        "bin/ls",
    ];
    entries.extend(programs.map(|name| (name, EntryType::Symlink, &b"/bin/busybox"[..])));
    entries.push(("removed", EntryType::Regular, b""));
    layer(&entries)
}

/// What the harness adds: an environment to activate, and the project with its history.
fn project_layer(project: &Project) -> Vec<u8> {
    let index = fs::read(project.path("repo/.git/index")).unwrap();
    let files: [(&str, &[u8]); 8] = [
        ("opt/miniconda3/bin/activate", b"conda() { :; }\n"),
        ("opt/miniconda3/envs/testbed/bin/pytest", RUNNER.as_bytes()),
        ("testbed/.git/index", &index),
        ("testbed/.git/objects/ab/cd", SECRET.as_bytes()),
        ("copy/.git/objects/ab/cd", SECRET.as_bytes()),
        ("testbed/calc/__init__.py", SECRET.as_bytes()),
        ("testbed/built.txt", b"built\n"),
        (".wh.removed", b""),
    ];
    layer(&files.map(|(name, content)| (name, EntryType::Regular, content)))
}

/// The blobs of an image, the last of which is its manifest.
fn image(layers: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let architecture = if cfg!(target_arch = "aarch64") {
        "arm64"
    } else {
        "amd64"
    };
    let config = json!({"os": "linux", "architecture": architecture, "config": {"Env": ["PATH=/bin", "FROM=image"]}});
    let config = config.to_string().into_bytes();
    let describe = |kind: &str, blob: &[u8]| json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": digest(blob), "size": blob.len()});
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": describe("config.v1+json", &config),
        "layers": Value::from_iter(layers.iter().map(|blob| describe("layer.v1.tar+gzip", blob))),
    });
    [layers, &[config, manifest.to_string().into_bytes()]].concat()
}

/// A registry, and a project whose commands run with a cache of their own and not as root.
struct Setting {
    project: Project,
    instance: Value,
    registry: Child,
    address: String,
}

impl Setting {
    fn start() -> Self {
        let project = Project::empty();
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .to_string();
        let storage = project.path("registry");
        let settings = json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": storage}}, "http": {"addr": address}});
        write(project.path("registry.yml"), settings.to_string());
        let mut registry = Command::new(tool("debs/usr/bin/docker-registry"));
        registry.arg("serve").arg(project.path("registry.yml"));
        let registry = registry
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until(|| TcpStream::connect(&address).is_ok());
        fs::copy(env!("CARGO_BIN_EXE_evalbox"), project.path("evalbox")).unwrap();
        let setting = Self {
            instance: project.instance(),
            project,
            registry,
            address,
        };
        setting.grant("");
        setting
    }

    fn grant(&self, more: &str) {
        let settings = format!("[environments]\nallow_hosts = ['{}']\n{more}", self.address);
        write(self.project.path("evalbox.toml"), settings);
    }

    fn push(&self, name: &str, blobs: &[Vec<u8>]) {
        let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let base = format!("http://{}/v2/{name}", self.address);
        let (manifest, blobs) = blobs.split_last().unwrap();
        for blob in blobs {
            let begun = client
                .post(format!("{base}/blobs/uploads/"))
                .send_empty()
                .unwrap();
            let place = begun.headers()["location"].to_str().unwrap();
            client
                .put(format!("{place}&digest={}", digest(blob)))
                .send(blob)
                .unwrap();
        }
        let request = client.put(format!("{base}/manifests/latest"));
        request.content_type(MANIFEST_TYPE).send(manifest).unwrap();
    }

    /// Imports one instance for each image, as the corpus `corpus`.
    fn import(&self, names: &[&str]) {
        let instances = names.iter().map(|name| {
            let mut instance = self.instance.clone();
            instance["instance_id"] = (*name).into();
            instance["image"] = format!("{}/{name}:latest", self.address).into();
            instance
        });
        self.project
            .write_lines("data.jsonl", &Vec::from_iter(instances));
        self.evalbox(IMPORT, &[]).exits(0);
    }

    fn evalbox(&self, words: &str, rest: &[&str]) -> CommandOutput {
        let root = self.project.path("");
        let mut command = Command::new(self.project.path("evalbox"));
        command.current_dir(&root).args(words.split(' ')).args(rest);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", &root);
        if rustix::process::geteuid().is_root() {
            CommandOutput::of(
                Command::new("chown")
                    .args(["-R", &NOBODY.to_string()])
                    .arg(&root),
            )
            .exits(0);
            command.uid(NOBODY).gid(NOBODY);
        }
        // Another test's child may hold the new copy open for writing, until it starts its program.
        wait_until(|| {
            Command::new(self.project.path("evalbox"))
                .arg("--version")
                .output()
                .is_ok()
        });
        CommandOutput::of(&mut command)
    }

    fn cached_copies_of(&self, name: &str) -> Vec<u64> {
        let entries = walkdir::WalkDir::new(self.project.path(".cache"))
            .into_iter()
            .flatten();
        let copies = entries.filter(|entry| entry.file_name() == name);
        let inode = |entry: walkdir::DirEntry| {
            std::os::unix::fs::MetadataExt::ino(&entry.path().metadata().unwrap())
        };
        copies.map(inode).collect()
    }
}

impl Drop for Setting {
    fn drop(&mut self) {
        let _ = self.registry.kill().and_then(|()| self.registry.wait());
    }
}

#[test]
fn an_image_from_a_registry_or_a_layout_runs_a_task_and_hides_its_history() {
    let mut setting = Setting::start();
    let layers = [
        system_layer(),
        project_layer(&setting.project),
        layer(&[("more", EntryType::Regular, b"")]),
    ];
    let (served, local) = (image(&layers[..2]), image(&layers));
    setting.push("served", &served);
    for blob in &local {
        write(
            setting
                .project
                .path("layout/blobs/sha256")
                .join(&digest(blob)[7..]),
            blob,
        );
    }
    let name = json!({"io.containerd.image.name": format!("{}/local:latest", setting.address)});
    let index =
        json!({"manifests": [{"digest": digest(local.last().unwrap()), "annotations": name}]});
    write(setting.project.path("layout/index.json"), index.to_string());
    setting.import(&["served", "local"]);

    write(setting.project.path("evalbox.toml"), "");
    setting
        .evalbox("prepare corpus", &[])
        .exits(1)
        .says("a host that you have not allowed");
    setting.grant("image_layouts = ['layout']");
    setting
        .evalbox("census corpus --offline --json", &[])
        .exits(1)
        .says("run `evalbox prepare`");
    setting.evalbox("prepare corpus", &[]).exits(0);
    let folders = setting
        .project
        .path("corpus/environments")
        .read_dir()
        .unwrap()
        .flatten();
    let settings = String::from_iter(
        folders.map(|it| fs::read_to_string(it.path().join("environment.toml")).unwrap()),
    );
    assert!(
        settings.contains(&format!("served:latest@{}", digest(served.last().unwrap()))),
        "{settings}"
    );
    let copies = setting.cached_copies_of("busybox");
    assert!(
        copies.len() == 3 && copies.iter().all(|inode| *inode == copies[0]),
        "{copies:?}"
    );

    setting.registry.kill().unwrap();
    setting.evalbox("census corpus --offline", &[]).exits(0);
    let agent = format!(
        "cd /testbed; [ $FROM = image ]; [ ! -e /removed ]; [ ! -e /usr/bin/git ]; pytest | grep FAILED; \
         if grep -rs '{SECRET}' /testbed /copy || touch /bin/new; then exit 1; fi; \
         sed -i 's/return n/return min(10, n)/' {MODULE}"
    );
    let run = setting.evalbox(
        "run corpus --offline --out run --json -- sh -exc",
        &[&agent],
    );
    assert_eq!(
        run.exits(0).json()["strata"]["swe-bench"]["solved"]["numerator"],
        2
    );
    let exported = setting.evalbox("report run --format swe-bench-predictions", &[]);
    assert!(!exported.exits(0).text().contains("built.txt"));
    // A control is evalbox's own binary, which needs a C library that the image lacks.
    let run = setting.evalbox(
        "run corpus --offline --out top --json --control reference",
        &[],
    );
    assert_eq!(
        run.exits(0).json()["strata"]["swe-bench"]["solved"]["numerator"],
        2
    );
    setting
        .evalbox("census corpus --sandbox landlock --json", &[])
        .exits(1)
        .says("needs bubblewrap");
}

#[test]
fn a_layer_that_is_wrong_leaves_the_root_or_is_too_large_is_refused() {
    let setting = Setting::start();
    let zeros = vec![0; 2 << 20];
    let table = [
        (
            "digest",
            layer(&[("a", EntryType::Regular, b"1")]),
            "does not match its digest",
        ),
        (
            "path",
            layer(&[("../../../../outside", EntryType::Regular, b"")]),
            "leaves the root",
        ),
        (
            "symlink",
            layer(&[("a", EntryType::Symlink, b"../..")]),
            "leaves the root",
        ),
        (
            "hardlink",
            layer(&[("a", EntryType::Link, b"../../../../data.jsonl")]),
            "leaves the root",
        ),
        (
            "size",
            layer(&[("a", EntryType::Regular, &zeros)]),
            "larger than the limit of 1 MiB",
        ),
    ];
    for (name, layer, _) in &table {
        setting.push(name, &image(std::slice::from_ref(layer)));
    }
    let hex = &digest(&table[0].1)[7..];
    let stored = format!(
        "registry/docker/registry/v2/blobs/sha256/{}/{hex}/data",
        &hex[..2]
    );
    let mut damaged = table[0].1.clone();
    damaged[4] ^= 1;
    write(setting.project.path(&stored), damaged);
    setting.grant("max_image_mib = 1");
    setting.import(&table.each_ref().map(|(name, ..)| *name));
    for (name, _, expected) in table {
        setting
            .evalbox(&format!("prepare corpus --case {name}"), &[])
            .exits(1)
            .says(expected);
    }
    assert!(setting.cached_copies_of("a").is_empty() && !setting.project.path("outside").exists());
}
