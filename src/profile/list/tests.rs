use super::*;

/// Each person's identifiers, joined by spaces.
fn read(text: &str) -> Vec<String> {
    let describe = |listed: Listed| {
        let parts = listed.identities.into_iter().flat_map(|one| [one.customer_id, one.phone, one.email]);
        parts.flatten().collect::<Vec<_>>().join(" ")
    };
    read_list(text, "FR").unwrap_or_else(|faults| panic!("{text:?}: {faults:?}")).into_iter().map(describe).collect()
}

fn faults(text: &str) -> Vec<String> {
    read_list(text, "FR").unwrap_err().iter().map(ToString::to_string).collect()
}

#[test]
fn every_way_of_saving_a_list_gives_the_same_people() {
    for text in [
        "0612345678\nlea@example.org\n",
        "```csv\n# March\n0612345678\nlea@example.org\n```",
        "phone,email\r\n+33612345678,\r\n,Lea@Example.org\r\n",
        "sep=;\nNom;Téléphone;E-mail\nDupont, Jean;06.12.34.56.78;N/A\n;;\nLéa;;lea@example.org",
        "Demandes du 12/03/2026\n\nN° de tél.\tCourriel\tReçue le\r=\"0612345678\"\t\t01/03/2026\r\tlea@example.org\t02/03/2026",
        "1|Jean|'0612345678|75011|2026-03-01\n2|Léa|Léa <lea@example.org>|69001|2026-03-02",
        "Qui\n612345678.0\n\u{200b}mailto:lea@example.org",
        "Client, Mobile, Mail\nJean Dupont, \"33612345678\",\nLéa,, lea@example.org",
    ] {
        assert_eq!(read(text), ["+33612345678", "lea@example.org"], "{text:?}");
    }
}

#[test]
fn customer_ids_are_read_by_their_heading_or_when_they_can_be_nothing_else() {
    assert_eq!(
        read("ID;Numéro client;Fixe;Portable\n7;0612345678;0145678901;0698765432"),
        ["0612345678 +33145678901 0612345678 +33698765432"]
    );
    assert_eq!(read("customerId\nABC\n00042"), ["ABC", "00042"]);
    assert_eq!(read("CLIENT-1\nC-42,Jean Dupont\n00042"), ["CLIENT-1", "C-42", "00042"]);
    let listed = read_list("75011;0612345678", "FR").unwrap();
    assert_eq!(listed[0].identities[0].customer_id, None);
    assert_eq!(listed[0].possible_ids, ["0612345678", "75011"]);
}

#[test]
fn a_lost_zero_is_restored_and_reported_with_its_line() {
    let listed = read_list("tel\n\n612345678\n0612345679\n\n\n33612345670", "FR").unwrap();
    let seen: Vec<_> = listed.iter().map(|listed| (listed.line, listed.zero_restored)).collect();
    assert_eq!(seen, [(3, true), (4, false), (7, false)]);
}

#[test]
fn what_could_name_the_wrong_person_is_refused_by_line() {
    let found = faults("0612345678\n3,36123E+10\n061234\n3;Jean;06 12 34");
    assert!(found.len() == 3 && found[0].starts_with("line 2: a spreadsheet rounded"), "{found:?}");
    assert!(faults("phone\n06 12 34").concat().starts_with("line 2: the phone is not a phone number"));
    assert!(faults("06 39 98 01\n0639980106").concat().starts_with("line 1: has no phone number"));
    assert!(faults("phone;email\n")[0].contains("names nobody"));
}
