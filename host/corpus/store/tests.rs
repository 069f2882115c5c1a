use gix_object::Kind;

use super::*;
use crate::corpus::tree::ReadError;

fn sample(text: &str) -> Tree {
    let mut tree = Tree::of(&[
        ("a.b", "same"),
        ("a/b/c", "same"),
        ("a0", text),
        ("empty", ""),
    ]);
    let others = [("run", Mode::Executable), ("link", Mode::Symlink)];
    for (path, mode) in others {
        tree.insert_at(path, Entry::new(mode, "a/b")).unwrap();
    }
    tree
}

fn files_ending(corpus: &Path, ending: &str) -> Vec<PathBuf> {
    let entries = corpus.join(TREES).read_dir().unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it == ending))
        .collect()
}

/// The number of objects in each pack, in rising order.
fn object_counts(corpus: &Path) -> Vec<u32> {
    let count = |path| {
        let index = gix_pack::index::File::at(path, gix_hash::Kind::Sha1);
        index.unwrap().num_objects()
    };
    let mut counts = Vec::from_iter(files_ending(corpus, "idx").into_iter().map(count));
    counts.sort();
    counts
}

#[test]
fn a_stored_tree_comes_back_the_same_and_shares_its_objects() {
    let temp = tempfile::tempdir().unwrap();
    let reader = Store::of_corpus(temp.path());
    for text in ["first", "second", "first"] {
        let id = Store::of_corpus(temp.path()).add(&sample(text)).unwrap();
        let tree = reader.get(&id).unwrap();
        assert_eq!(tree.digest(), sample(text).digest());
        for (path, entry) in sample(text).iter() {
            assert_eq!(tree.get(path).unwrap().load(), entry.load());
        }
    }
    // The second tree has one new file and a new top folder.
    assert_eq!(object_counts(temp.path()), [2, 7]);
    let empty = reader.add(&Tree::default()).unwrap();
    assert_eq!(empty.as_str(), "4b825dc642cb6eb9a060e54bf8d69288fbee4904");
    assert_eq!(reader.get(&empty).unwrap(), Tree::default());
}

#[test]
fn writers_at_the_same_time_store_each_object_once() {
    let temp = tempfile::tempdir().unwrap();
    let texts = ["1", "2", "3", "3"];
    let add = |text: &&str| Store::of_corpus(temp.path()).add(&sample(text));
    let ids = crate::base::parallel::try_map(&texts, 4, add).unwrap();
    assert_eq!(object_counts(temp.path()), [2, 2, 7]);
    for (id, text) in ids.iter().zip(texts) {
        assert_eq!(Store::of_corpus(temp.path()).get(id).unwrap(), sample(text));
    }
}

#[test]
fn a_missing_or_cut_file_is_named_and_adding_the_tree_again_mends_it() {
    let temp = tempfile::tempdir().unwrap();
    let store = || Store::of_corpus(temp.path());
    let id = store().add(&sample("text")).unwrap();
    for ending in ["pack", "idx", "digests"] {
        let path = files_ending(temp.path(), ending).remove(0);
        let whole = fs::read(&path).unwrap();
        for length in [None, Some(0), Some(whole.len() - 1)] {
            match length {
                Some(length) => fs::write(&path, &whole[..length]).unwrap(),
                None => fs::remove_file(&path).unwrap(),
            }
            let error = store().get(&id).unwrap_err();
            assert_eq!(error.file.as_ref(), Some(&path));
            let what = length.map_or("missing", |_| "damaged");
            assert!(error.message.starts_with(what), "{error}");
            store().add(&sample("text")).unwrap();
            assert_eq!(store().get(&id).unwrap(), sample("text"));
        }
    }
    fs::remove_dir_all(temp.path().join(TREES)).unwrap();
    let error = store().get(&id).unwrap_err();
    assert_eq!(error.message, format!("no pack has the tree {id}"));
}

#[test]
fn no_damaged_byte_of_a_pack_gives_other_content() {
    let temp = tempfile::tempdir().unwrap();
    let expected = Tree::of(&[("a", "some text, some text")]);
    let id = Store::of_corpus(temp.path()).add(&expected).unwrap();
    let path = files_ending(temp.path(), "pack").remove(0);
    let whole = fs::read(&path).unwrap();
    let mut late_errors = 0;
    for place in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[place] ^= 0x10;
        fs::write(&path, bytes).unwrap();
        let tree = match Store::of_corpus(temp.path()).get(&id) {
            Ok(tree) => tree,
            Err(error) => {
                assert!(error.to_string().contains(".pack: damaged"), "{error}");
                continue;
            }
        };
        let entry = tree.get("a").unwrap();
        match entry.read() {
            Ok(bytes) => assert_eq!(bytes, "some text, some text"),
            Err(ReadError(message)) => {
                assert!(message.contains(".pack: damaged"), "{message}");
                assert!(entry.read_packed().unwrap().is_err());
                late_errors += 1;
            }
        }
    }
    assert!(late_errors > 10);
}

#[test]
fn a_stored_tree_is_held_to_the_rules_of_a_folder() {
    let blob = || Object::new(Kind::Blob, b"x".to_vec()).unwrap();
    let folder = |entries: &[(&str, ObjectId)]| {
        let line = |(name, id): &(&str, ObjectId)| [name.as_bytes(), b"\0", id.as_bytes()].concat();
        Object::new(Kind::Tree, entries.iter().flat_map(line).collect()).unwrap()
    };
    let file = blob().id;
    let inner = || folder(&[("100644 f", file)]);
    let dir = inner().id;
    for (entries, cause) in [
        (&[("40000 ..", dir)][..], "outside the tree"),
        (&[("40000 .git", dir)], "version history"),
        (&[("120000 a", file), ("40000 a", dir)], "not a directory"),
        (&[("100644 a", file), ("100644 a", file)], "listed twice"),
        (&[("160000 a", file)], "a submodule"),
        (&[("100644 a", dir)], "wrong kind"),
        (&[("mode a", file)], "malformed"),
    ] {
        let temp = tempfile::tempdir().unwrap();
        fs::create_dir(temp.path().join(TREES)).unwrap();
        let root = folder(entries);
        let id = root.id.into();
        add_pack(&temp.path().join(TREES), &[blob(), inner(), root]).unwrap();
        let error = Store::of_corpus(temp.path()).get(&id).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}
