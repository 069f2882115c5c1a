use std::fs;
use std::path::Path;

use super::compose::add_layer;
use super::unpack::{Allowance, unpack};

/// An archive from words such as `a/b=text`, `a/`, `link->target` and `hard=>target`.
fn archive(words: &str) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for word in words.split_whitespace() {
        use tar::EntryType::{Directory, Link, Regular, Symlink};
        let forms = [("->", Symlink), ("=>", Link), ("=", Regular)];
        let parts = forms.map(|(sign, kind)| Some((kind, word.split_once(sign)?)));
        let first = parts.into_iter().flatten().next();
        let (kind, (name, rest)) = first.unwrap_or((Directory, (word, "")));
        let (content, target) = if kind == Regular {
            (rest, "")
        } else {
            ("", rest)
        };
        // The builder's own setters refuse the names that these tests are about.
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_mode(0o4000);
        header.set_mtime(1);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

/// The files of the image that these layers make, in the same words.
fn compose(temp: &Path, layers: &[&str], limit: u64) -> anyhow::Result<String> {
    let root = temp.join("root");
    fs::create_dir(&root)?;
    let mut room = Allowance::new(limit);
    for (number, words) in layers.iter().enumerate() {
        let layer = temp.join(number.to_string());
        fs::create_dir(&layer)?;
        unpack(&archive(words)[..], &layer, room.clone())?;
        add_layer(&layer, &root, &mut room)?;
    }
    let entries = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter();
    let files = entries.flatten().filter(|it| !it.file_type().is_dir());
    let describe = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(&root).unwrap().display();
        match entry.path().read_link() {
            Ok(target) => format!("{name}->{}", target.display()),
            Err(_) => format!("{name}={}", fs::read_to_string(entry.path()).unwrap()),
        }
    };
    Ok(Vec::from_iter(files.map(describe)).join(" "))
}

#[test]
fn later_layers_replace_and_remove_and_no_history_is_left() {
    for (layers, expected) in [
        (["./ /a=1 b=>a c->/a", "a=2"], "a=2 b=1 c->/a"),
        (["d/a=1 d/b=1", "d/.wh.a="], "d/b=1"),
        (["d/a=1 e=1", "d/b=2 d/.wh..wh..opq="], "d/b=2 e=1"),
        (["d/a=1 e=1", "d=2 e/a=2"], "d=2 e/a=2"),
        (
            ["t/.git/objects/x=1 t/.git/index=i", "t/a=1"],
            "t/.git/index=i t/a=1",
        ),
    ] {
        let temp = tempfile::tempdir().unwrap();
        assert_eq!(compose(temp.path(), &layers, 1 << 20).unwrap(), expected);
    }
}

#[test]
fn nothing_is_written_or_removed_outside_the_root() {
    for (words, expected) in [
        ("../outside/a=1", "leaves the root"),
        ("d/../../outside/a=1", "leaves the root"),
        ("link->../outside", "leaves the root"),
        ("hard=>../outside/kept", "leaves the root"),
        ("link->OUTSIDE link/a=1", "cannot unpack"),
        ("link->OUTSIDE hard=>link/kept", "cannot unpack"),
        (".wh...=", "leaves its directory"),
        ("link->OUTSIDE | link/a=1 link/.wh.kept=", ""),
    ] {
        let temp = tempfile::tempdir().unwrap();
        let outside = temp.path().join("outside");
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("kept"), "").unwrap();
        let words = words.replace("OUTSIDE", outside.to_str().unwrap());
        let composed = compose(temp.path(), &Vec::from_iter(words.split('|')), 1 << 20);
        let error = composed.err().map_or(String::new(), |it| format!("{it:#}"));
        assert_eq!(error.is_empty(), expected.is_empty(), "{words}: {error}");
        assert!(error.contains(expected), "{words}: {error}");
        assert_eq!(outside.read_dir().unwrap().count(), 1, "{words}");
        assert!(outside.join("kept").exists());
    }
}

#[test]
fn the_limit_counts_every_file_of_every_layer() {
    let temp = tempfile::tempdir().unwrap();
    let error = compose(temp.path(), &["a= b= c=", "d= e="], 4096).unwrap_err();
    assert!(
        error.to_string().contains("larger than the limit"),
        "{error}"
    );
}
