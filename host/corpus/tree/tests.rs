use std::fs;

use super::*;

#[test]
fn nothing_can_be_put_beneath_a_symlink_or_in_place_of_a_directory() {
    let mut tree = Tree::of(&[("dir/file", "")]);
    let link = Entry::new(Mode::Symlink, "/");
    tree.insert_at("link", link.clone()).unwrap();
    let beneath = tree.insert_at("link/etc", Entry::file(""));
    assert!(beneath.unwrap_err().to_string().contains("not a directory"));
    let over = tree.insert_at("dir", link);
    assert!(over.unwrap_err().to_string().contains("is a directory"));
}

#[test]
fn the_digest_covers_path_mode_and_bytes() {
    let mut executable = Tree::default();
    let entry = Entry::new(Mode::Executable, "x");
    executable.insert_at("a", entry).unwrap();
    let others = [Tree::of(&[("b", "x")]), Tree::of(&[("a", "y")]), executable];
    for other in others {
        assert_ne!(other.digest(), Tree::of(&[("a", "x")]).digest());
    }
}

#[test]
fn too_many_entries_are_refused() {
    assert!(check_size(0, 0, MAX_ENTRIES).is_ok());
    let refusal = check_size(0, 0, MAX_ENTRIES + 1).unwrap_err();
    assert!(refusal.to_string().contains("100000 entries"));
}

#[test]
fn a_clone_is_changed_alone_and_gets_a_new_digest() {
    let tree = Tree::of(&[("a", "1"), ("c", "1"), ("d", "1"), ("f", "1")]);
    let digest = tree.digest();
    let added = Tree::of(&[("b", "1"), ("d", "2"), ("g", "1")]);
    let mut changed = tree.overlaid(&added).unwrap();
    changed.remove("a");
    assert_eq!(tree.digest(), digest);
    assert_ne!(changed.digest(), digest);
    for (a, b) in [(&tree, &changed), (&changed, &tree)] {
        let paths = Vec::from_iter(a.differences(b).into_iter().map(TreePath::as_str));
        assert_eq!(paths, ["a", "b", "d", "g"]);
    }
}

fn listed(tree: &Tree) -> (tempfile::TempDir, Tree) {
    let temp = tempfile::tempdir().unwrap();
    let root = temp.path().join("base");
    tree.write(&root).unwrap();
    let dir = cap_std::fs::Dir::open_ambient_dir(&root, cap_std::ambient_authority()).unwrap();
    (temp, Tree::list(&dir, "base".as_ref()).unwrap().0)
}

#[test]
fn a_tree_of_many_files_is_written_and_listed_again() {
    let mut tree = Tree::of(&[("large", &"x".repeat(2 * MIB as usize))]);
    for number in 0..600 {
        let mode = [Mode::File, Mode::Executable, Mode::Symlink][number % 3];
        let path = format!("{}/{}/{number}", number % 7, number % 5);
        let entry = Entry::new(mode, number.to_string());
        tree.insert_at(&path, entry).unwrap();
    }
    let (_temp, again) = listed(&tree);
    assert_eq!(again.digest(), tree.digest());
    assert_eq!(again.get("3/3/3").unwrap().text(), Some("3"));
}

#[test]
fn a_file_that_changes_after_it_was_listed_is_an_error_and_never_other_content() {
    let original = Tree::of(&[("edited", "old"), ("grown", "old"), ("removed", "old")]);
    let (temp, tree) = listed(&original);
    fs::write(temp.path().join("base/edited"), "new").unwrap();
    fs::write(temp.path().join("base/grown"), "older").unwrap();
    fs::remove_file(temp.path().join("base/removed")).unwrap();
    assert_eq!(tree.digest(), original.digest());
    for (path, message) in [
        ("edited", "base/edited: changed while"),
        ("grown", "base/grown: changed while"),
        ("removed", "base/removed: can no longer be read"),
    ] {
        let error = catch_read_error(|| Ok(tree.get(path).unwrap().text())).unwrap_err();
        assert!(error.is::<ReadError>() && error.to_string().starts_with(message));
    }
    assert!(tree.write(&temp.path().join("copy")).is_err());
}

#[test]
fn a_tree_in_the_cache_has_the_layout_of_the_first_release() {
    let files = BTreeMap::from([("a", (Mode::File, &b"x"[..], Digest::of("x")))]);
    let stored = postcard::to_stdvec(&(files, 1_u64)).unwrap();
    let tree = Tree::of(&[("a", "x")]);
    assert_eq!(postcard::to_stdvec(&tree).unwrap(), stored);
    assert_eq!(postcard::from_bytes::<Tree>(&stored).unwrap(), tree);
}
