//! Tests of paths, links, the quota and the read-only zones.

use super::*;
use crate::corpus::tree::Entry;

const QUOTA: u64 = 8 * NODE_BYTES;

fn sample() -> Vfs {
    let mut tree = Tree::of(&[("a.txt", "a"), ("dir/b.txt", "b")]);
    for (path, target) in [
        ("to_dir", "dir"),
        ("dir/to_a", "../a.txt"),
        ("dangling", "nowhere"),
        ("loop", "loop"),
        ("upward", "../site/lib.py"),
        ("absolute", "/site/lib.py"),
    ] {
        tree.insert_at(path, Entry::new(Mode::Symlink, target))
            .unwrap();
    }
    let site = Tree::of(&[("lib.py", "lib")]);
    Vfs::new(&tree, &site, QUOTA, Journal::new(0))
}

/// The error code of a call that must fail without trapping.
#[track_caller]
fn code<T>(result: FsResult<T>) -> ErrorCode {
    result
        .err()
        .expect("the call succeeded")
        .downcast()
        .unwrap()
}

fn at(vfs: &Vfs, path: &str) -> Place {
    vfs.locate(&vfs.root, path, false).unwrap()
}

fn read(vfs: &Vfs, path: &str) -> Result<String, ErrorCode> {
    let node = vfs.locate(&vfs.root, path, true).and_then(Place::existing);
    match node.and_then(|node| node.read(0, usize::MAX)) {
        Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into()),
        Err(error) => Err(error.downcast().unwrap()),
    }
}

fn open(vfs: &mut Vfs, path: &str, how: OpenFlags, writes: bool) -> FsResult<Arc<Node>> {
    vfs.open(&at(vfs, path), how, writes)
}

fn create(vfs: &mut Vfs, path: &str, content: Content) -> FsResult<Arc<Node>> {
    vfs.create(&at(vfs, path), content)
}

fn write(vfs: &mut Vfs, path: &str, text: &str) -> Arc<Node> {
    let file = open(vfs, path, OpenFlags::CREATE, true).unwrap();
    file.write(0, text.as_bytes()).unwrap();
    file
}

#[test]
fn paths_and_symlinks_resolve_within_the_tree() {
    let vfs = sample();
    let too_long = "a/".repeat(MAX_PATH_BYTES);
    for (path, expected) in [
        ("tree/a.txt", Ok("a")),
        ("tree/./dir//../a.txt", Ok("a")),
        ("tmp/../site/lib.py", Ok("lib")),
        ("tree/to_dir/b.txt", Ok("b")),
        ("tree/to_dir/to_a", Ok("a")),
        ("dev/null", Ok("")),
        ("tree/dir", Err(ErrorCode::IsDirectory)),
        ("tree/a.txt/b", Err(ErrorCode::NotDirectory)),
        ("tree/missing/b", Err(ErrorCode::NoEntry)),
        ("tree/dangling", Err(ErrorCode::NoEntry)),
        ("tree/loop", Err(ErrorCode::Loop)),
        (&too_long, Err(ErrorCode::NameTooLong)),
    ] {
        assert_eq!(read(&vfs, path), expected.map(String::from), "{path}");
    }
    assert!(vfs.journal.take().notes.is_empty());
}

#[test]
fn a_path_that_leads_out_is_refused_and_noted() {
    let vfs = sample();
    for path in [
        "..",
        "/tree/a.txt",
        "tree/../tmp",
        "tree/upward",
        "tree/absolute",
    ] {
        assert_eq!(read(&vfs, path), Err(ErrorCode::NotPermitted), "{path}");
        let note = Note::Denied(format!("the path `{path}`, which leads out of the tree"));
        assert_eq!(vfs.journal.take().notes, [note].into());
    }
}

#[test]
fn the_guests_own_symlink_may_be_absolute_but_grants_no_write() {
    let mut vfs = sample();
    create(&mut vfs, "tmp/link", Content::Symlink("/tree/a.txt".into())).unwrap();
    assert_eq!(read(&vfs, "tmp/link").unwrap(), "a");
    let target = vfs.locate(&vfs.root, "tmp/link", true).unwrap();
    assert_eq!(
        code(vfs.open(&target, OpenFlags::empty(), true)),
        ErrorCode::ReadOnly
    );
}

#[test]
fn nothing_outside_tmp_can_be_changed() {
    let mut vfs = sample();
    write(&mut vfs, "tmp/mine", "x");
    for path in ["tree/a.txt", "site/lib.py"] {
        let new = format!("{path}.new");
        let codes = [
            code(open(&mut vfs, path, OpenFlags::empty(), true)),
            code(open(&mut vfs, path, OpenFlags::TRUNCATE, false)),
            code(open(&mut vfs, &new, OpenFlags::CREATE, false)),
            code(create(&mut vfs, &new, empty_dir())),
            code(vfs.remove(&at(&vfs, path), false)),
            code(vfs.rename(at(&vfs, path), at(&vfs, "tmp/moved"))),
            code(vfs.rename(at(&vfs, "tmp/mine"), at(&vfs, path))),
        ];
        assert_eq!(codes, [ErrorCode::ReadOnly; 7], "{path}");
        assert!(matches!(
            vfs.journal.take().notes.first(),
            Some(Note::Denied(_))
        ));
    }
    for (path, as_dir) in [("tmp", true), ("dev/null", false)] {
        assert_eq!(
            code(vfs.remove(&at(&vfs, path), as_dir)),
            ErrorCode::ReadOnly
        );
    }
}

#[test]
fn a_hard_link_shares_the_content_and_the_zone_of_its_file() {
    let mut vfs = sample();
    let file = write(&mut vfs, "tmp/file", "old");
    vfs.link(file, at(&vfs, "tmp/alias")).unwrap();
    write(&mut vfs, "tmp/file", "new");
    assert_eq!(read(&vfs, "tmp/alias").unwrap(), "new");

    let fixed = at(&vfs, "tree/a.txt").existing().unwrap();
    vfs.link(fixed, at(&vfs, "tmp/fixed")).unwrap();
    assert_eq!(
        code(open(&mut vfs, "tmp/fixed", OpenFlags::empty(), true)),
        ErrorCode::ReadOnly
    );
    assert_eq!(
        code(vfs.link(vfs.top("tmp"), at(&vfs, "tmp/cycle"))),
        ErrorCode::NotPermitted
    );
}

#[test]
fn opening_honours_its_flags() {
    let mut vfs = sample();
    write(&mut vfs, "tmp/file", "text");
    let long_name = format!("tmp/{}", "n".repeat(MAX_NAME_BYTES + 1));
    for (path, how, expected) in [
        ("tmp/missing", OpenFlags::empty(), ErrorCode::NoEntry),
        (
            "tmp/file",
            OpenFlags::CREATE | OpenFlags::EXCLUSIVE,
            ErrorCode::Exist,
        ),
        ("tmp/file", OpenFlags::DIRECTORY, ErrorCode::NotDirectory),
        ("tmp", OpenFlags::TRUNCATE, ErrorCode::IsDirectory),
        ("tree/to_dir", OpenFlags::empty(), ErrorCode::Loop),
        (&long_name, OpenFlags::CREATE, ErrorCode::NameTooLong),
    ] {
        assert_eq!(code(open(&mut vfs, path, how, false)), expected, "{path}");
    }
    let file = open(&mut vfs, "tmp/file", OpenFlags::TRUNCATE, true).unwrap();
    file.write(2, b"x").unwrap();
    assert_eq!(read(&vfs, "tmp/file").unwrap(), "\0\0x");
}

#[test]
fn content_counts_against_the_quota_until_its_file_is_closed() {
    let mut vfs = sample();
    let large = write(&mut vfs, "tmp/large", "");
    let small = write(&mut vfs, "tmp/small", "");
    let room = QUOTA - 2 * NODE_BYTES;
    assert_eq!(large.resize(room + 1), Err(Limit::Scratch));
    assert_eq!(large.write(u64::MAX, b"x"), Err(Limit::Scratch));
    large.resize(room).unwrap();
    vfs.remove(&at(&vfs, "tmp/large"), false).unwrap();
    assert_eq!(small.write(0, b"x"), Err(Limit::Scratch));
    drop(large);
    assert_eq!(small.resize(room + NODE_BYTES), Ok(()));
}

#[test]
fn empty_directories_count_against_the_quota() {
    let mut vfs = sample();
    for number in 0..QUOTA / NODE_BYTES {
        create(&mut vfs, &format!("tmp/{number}"), empty_dir()).unwrap();
    }
    let error = create(&mut vfs, "tmp/more", empty_dir()).err().unwrap();
    let trap = error.downcast().unwrap_err();
    assert_eq!(trap.downcast_ref(), Some(&Limit::Scratch));
}

#[test]
fn removing_and_renaming_keep_directories_whole() {
    let mut vfs = sample();
    create(&mut vfs, "tmp/dir", empty_dir()).unwrap();
    write(&mut vfs, "tmp/dir/inner", "inner");
    write(&mut vfs, "tmp/file", "file");
    for (path, as_dir, expected) in [
        ("tmp/dir", false, ErrorCode::IsDirectory),
        ("tmp/dir", true, ErrorCode::NotEmpty),
        ("tmp/dir/.", true, ErrorCode::Invalid),
        ("tmp/file", true, ErrorCode::NotDirectory),
    ] {
        assert_eq!(
            code(vfs.remove(&at(&vfs, path), as_dir)),
            expected,
            "{path}"
        );
    }
    let rename = |from, to| vfs.rename(at(&vfs, from), at(&vfs, to));
    assert_eq!(code(rename("tmp/dir", "tmp/dir/self")), ErrorCode::Invalid);
    assert_eq!(code(rename("tmp/file", "tmp/dir")), ErrorCode::IsDirectory);
    rename("tmp/file", "tmp/file").unwrap();
    rename("tmp/file", "tmp/dir/inner").unwrap();
    assert_eq!(read(&vfs, "tmp/dir/inner").unwrap(), "file");
    assert_eq!(read(&vfs, "tmp/file"), Err(ErrorCode::NoEntry));
}

#[test]
fn only_files_of_the_tree_are_recorded_as_opened() {
    let mut vfs = sample();
    for path in ["tree/dir", "tree/dir/b.txt", "site/lib.py"] {
        open(&mut vfs, path, OpenFlags::empty(), false).unwrap();
    }
    assert_eq!(vfs.read_tree_file("dir/to_a").unwrap(), "a");
    assert_eq!(
        vfs.read_tree_file("dir"),
        Err(ReadError::IsDirectory("dir".into()))
    );
    assert_eq!(
        vfs.read_tree_file("x"),
        Err(ReadError::NotFound("x".into()))
    );
    assert_eq!(
        Vec::from_iter(vfs.journal.take().opened),
        ["a.txt", "dir/b.txt"]
    );
}

#[test]
fn dropping_deeply_nested_directories_refunds_them_all() {
    const DEPTH: u64 = 50_000;
    let empty = Tree::default();
    let mut vfs = Vfs::new(&empty, &empty, DEPTH * NODE_BYTES, Journal::new(0));
    let mut dir = vfs.top("tmp");
    for _ in 0..DEPTH {
        let place = vfs.locate(&dir, "d", false).unwrap();
        dir = vfs.create(&place, empty_dir()).unwrap();
    }
    drop(dir);
    vfs.top("tmp").children().unwrap().clear();
    let file = write(&mut vfs, "tmp/file", "");
    assert_eq!(file.resize((DEPTH - 1) * NODE_BYTES), Ok(()));
}
