use super::*;

/// Each row as `item: NAME=value …`, and the warnings.
fn rows(bytes: impl Into<Vec<u8>>, key: Option<&str>) -> Result<(Vec<String>, Vec<String>), Error> {
    let mut warnings = Warnings::default();
    let items = items::sheet::items(&SourceFile::decode("f", bytes.into())?, key, &mut warnings)?;
    let rows = items.iter().map(|item| {
        item.variables.iter().fold(format!("{}:", item.name), |row, (name, value)| format!("{row} {name}={value}"))
    });
    Ok((rows.collect(), warnings.into_lines()))
}

#[test]
fn a_sheet_is_found_beside_its_task_file() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("s.csv"), "n;sample\r\n1;Zoë\r\n").unwrap();
    let path = folder.path().join("tasks.yaml");
    std::fs::write(&path, "tasks: [{name: a, script: x, each: {csv: s.csv, key: sample}}]").unwrap();
    let file = read(&path, &Overrides::default()).unwrap();
    assert_eq!((file.plan.groups[0].task_name(0).as_str(), &*file.plan.folder), ("a[Zoë]", folder.path()));
}

#[test]
fn a_sheet_reads_the_same_however_it_was_saved() {
    for text in [
        "id,dose\n007,\"1,5\"\nno,\"2,5\"",
        "\u{feff}id;dose\r\n007;1,5\r\nno;2,5\r\n",
        "id\tdose\n007\t1,5\nno\t2,5\n",
        "id|dose\n007|1,5\nno|2,5\n",
        "sep=;\nid;dose\n007;1,5\nno;2,5\n",
        "\n\nid;dose;;\n;;;\n007;1,5;;\n\nno;2,5;;\n;;;\n",
        "id;dose\n\n007;1,5\n\nno;2,5\n\n",
        " id ; \"dose\"\n 007 ; \"1,5\"\nno;2,5",
        "Doses, March\nid;dose\n007;1,5\nno;2,5",
        "Doses;\nBy;Lab 4\n;\nid;dose\n007;1,5\nno;2,5",
        "Doses;;Notes\nid;dose;\n007;1,5;\nno;2,5;",
        "A\nlong\ntitle\nhere\n\nid;dose\n007;1,5\nno;2,5",
        "# made by a, b\nid;dose\n007;1,5\n# gone;0\nid;dose\nno;2,5",
        "```csv\nid;dose\n007;1,5\nno;2,5\n```\n",
        ";id;dose\n1;007;1,5\n2;no;2,5",
    ] {
        let (found, _) = rows(text, Some("id")).unwrap_or_else(|error| panic!("{text}\n{error}"));
        assert_eq!(found, ["007: id=007 dose=1,5", "no: id=no dose=2,5"], "{text}");
        match rows(text, None) {
            Ok((unkeyed, _)) => assert_eq!(unkeyed, found, "{text}"),
            Err(error) => assert!(
                (text.starts_with("Doses") || text.starts_with("A")) && error.message().contains("as `key`"),
                "{text}\n{error}"
            ),
        }
    }
}

#[test]
fn every_row_of_one_column_is_a_task() {
    for key in [None, Some("region")] {
        let (found, _) = rows("region\nchr1|100\nchr2|200\n", key).unwrap();
        assert_eq!(found, ["chr1|100: region=chr1|100", "chr2|200: region=chr2|200"]);
    }
    // This could as well be a title above the header `a;1`.
    assert!(rows("region\na;1\nb;2\n", None).unwrap_err().message().contains("as `key`"));
    assert_eq!(rows("region\na;1\nb;2\n", Some("region")).unwrap().0, ["a;1: region=a;1", "b;2: region=b;2"]);
}

#[test]
fn cells_are_kept_as_they_are() {
    let (found, _) = rows("id,note\n#7,\"a \"\"b\"\"\nc\"\nx[1],$(id) 5\" disk\n", None).unwrap();
    assert_eq!(found, ["#7: id=#7 note=a \"b\"\nc", "x[1]: id=x[1] note=$(id) 5\" disk"]);
    assert_eq!(rows("id\na\nb, c\nd\n", None).unwrap().0, ["a: id=a", "b, c: id=b, c", "d: id=d"]);
}

#[test]
fn a_heading_that_is_no_variable_is_made_one_and_said_so() {
    let (found, warnings) = rows("Sample ID,Read 1 (path),2nd,名前\na,b,c,d", Some("Sample ID")).unwrap();
    assert_eq!(found, ["a: Sample_ID=a Read_1_path=b _2nd=c column_4=d"]);
    assert_eq!(warnings.len(), 4, "{warnings:#?}");
    assert_eq!(warnings[1], "f:1:1: the column `Read 1 (path)` is the variable `$Read_1_path`");
}

#[test]
fn a_header_in_another_case_than_the_key_gives_both_spellings() {
    for (text, key, expected) in [
        ("ID,Reads\na,b", "id", "a: ID=a Reads=b id=a reads=b"),
        ("id,reads,path\na,b,c", "ID", "a: id=a reads=b path=c ID=a READS=b"),
        ("sample_id,Reads\na,b", "sampleId", "a: sample_id=a Reads=b sampleId=a"),
        ("id,Reads\na,b", "id", "a: id=a Reads=b"),
    ] {
        assert_eq!(rows(text, Some(key)).unwrap().0, [expected]);
    }
}

#[test]
fn a_doubtful_row_is_kept_with_a_warning() {
    let (found, warnings) = rows("id,n\na,1\nb\nc,2\nTotal,3", None).unwrap();
    assert_eq!(found, ["a: id=a n=1", "b: id=b n=", "c: id=c n=2", "Total: id=Total n=3"]);
    assert!(warnings[0].starts_with("f:3:1: this row has fewer cells") && warnings[1].starts_with("f:5:1: `Total`"));
}

#[test]
fn a_bad_sheet_is_refused_at_its_row() {
    for (text, key, line, words) in [
        ("sample,n\na,1", Some("sampel"), 1, "did you mean `sample`?"),
        ("id,n\na,1\n\na,2", None, 4, "`a` is on line 2 too"),
        ("id,n\na,1\n,2", None, 3, "has no `id`"),
        ("id,n\na,1\nc,4\nb,2,3", None, 4, "3 cells, and the header 2"),
        ("id,n\na,1,2\nb,2,3", None, 1, "as `key`"),
        ("Samples\n\nid\na\nb", None, 1, "as `key`"),
        ("id,n\na,\"1\nb,2\nc,3", None, 2, "not closed"),
        ("id,n\na,\"1\nb,\"2\nc,3", None, 2, "not closed"),
        ("a b,a-b\n1,2", None, 1, "would both be `$a_b`"),
        ("id,RETRIAL_ITEM\n1,2", None, 1, "only retrial's own"),
        ("id,n\n", None, 1, "no row beneath"),
    ] {
        let error = rows(text, key).unwrap_err();
        assert!(error.message().contains(words) && error.position() == Some((line, 1)), "{text}\n{error}");
    }
}
