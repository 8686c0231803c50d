use super::AddressKind::{self, *};
use super::*;

fn list(is_public: bool, entries: &[&str]) -> HostList {
    HostList {
        is_public,
        fixed: entries.iter().map(|entry| entry.parse().unwrap()).collect(),
        from_file: Vec::new(),
    }
}

fn own() -> Vec<IpNet> {
    let networks = ["192.168.1.5/24", "198.51.100.7/24", "2001:db8:1::7/64"];
    networks.map(|network| network.parse().unwrap()).into()
}

fn destination(text: &str) -> Option<Destination> {
    Destination::of(&text.parse().ok()?)
}

/// What becomes of `text`, if its name resolves to `address`.
fn judge(list: &HostList, text: &str, address: &str) -> Result<(), Objection> {
    let destination = destination(text).unwrap();
    list.admit(&destination, &own())?;
    match destination.host {
        Host::Name(_) => list.admit_address(&destination, address.parse().unwrap(), &own()),
        Host::Address(_) => Ok(()),
    }
}

fn refused_as(outcome: Result<(), Objection>) -> AddressKind {
    match outcome {
        Err(Objection::NotPublic(_, kind)) => kind,
        Ok(()) => Public,
        Err(other) => panic!("{other:?}"),
    }
}

#[test]
fn only_public_addresses_are_reached_by_name_or_under_public() {
    let cases = [
        (
            Public,
            "203.0.113.1 9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 198.20.0.0",
        ),
        (
            Public,
            "2001:db8:2::1 ::ffff:203.0.113.1 64:ff9b::203.0.113.1 2002:cb00:7101::1",
        ),
        (
            Loopback,
            "127.0.0.1 127.255.0.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1 ::ffff:0.0.0.0 64:ff9b::127.0.0.1",
        ),
        (
            Private,
            "10.0.0.0 172.16.0.0 172.31.255.255 192.168.1.1 fc00::1 ::ffff:10.0.0.1 2002:a00:1::1",
        ),
        (Shared, "100.64.0.0 100.127.255.255"),
        (
            LinkLocal,
            "169.254.169.254 168.63.129.16 100.100.100.200 fd00:ec2::254 fe80::1 ::ffff:169.254.169.254 64:ff9b::169.254.169.254",
        ),
        (Multicast, "224.0.0.251 239.255.255.255 ff02::1"),
        (
            Reserved,
            "0.0.0.1 192.0.0.192 198.18.0.1 240.0.0.1 255.255.255.255 ::10.0.0.1 fec0::1 64:ff9b:1::1 2001::1",
        ),
        (Own, "192.168.1.5 198.51.100.7 ::ffff:198.51.100.7 2001:db8:1::7"),
        (OnLink, "198.51.100.1 2001:db8:1::1 64:ff9b::198.51.100.1"),
    ];
    let public = list(true, &[]);
    let listed = list(false, &["a.test"]);
    for (kind, addresses) in cases {
        for address in addresses.split(' ') {
            let literal = if address.contains(':') {
                format!("[{address}]:443")
            } else {
                format!("{address}:443")
            };
            assert_eq!(refused_as(judge(&public, &literal, "")), kind, "{address}");
            assert_eq!(refused_as(judge(&public, "a.test:443", address)), kind, "{address}");
            assert_eq!(refused_as(judge(&listed, "a.test:443", address)), kind, "{address}");
            assert!(judge(&listed, &literal, "").is_err(), "{address}");
        }
    }
}

#[test]
fn a_name_matches_whole_labels_and_its_own_ports() {
    let listed = list(false, &["Example.test.", "*.cdn.test", "db.test:5432"]);
    let outcome = |text| judge(&listed, text, "203.0.113.1");
    for allowed in [
        "example.test:80",
        "EXAMPLE.test.:443",
        "example.test:22",
        "a.b.cdn.test:443",
        "db.test:5432",
    ] {
        assert_eq!(outcome(allowed), Ok(()), "{allowed}");
    }
    for other in [
        "a.example.test:443",
        "badexample.test:443",
        "example.test.evil:443",
        "cdn.test:443",
        "xcdn.test:443",
    ] {
        assert_eq!(outcome(other), Err(Objection::NotListed), "{other}");
    }
    assert_eq!(outcome("http://example.test@evil.test/"), Err(Objection::NotListed));
    assert_eq!(outcome("example.test:5432"), Err(Objection::OtherPort));
    assert_eq!(outcome("db.test:443"), Err(Objection::OtherPort));
}

#[test]
fn an_address_that_is_not_public_must_be_listed_itself() {
    let listed = list(
        false,
        &["a.test", "10.0.0.5:443", "fd00::/8", "0.0.0.0/0:80", "localhost:22"],
    );
    assert_eq!(judge(&listed, "a.test:443", "10.0.0.5"), Ok(()));
    assert_eq!(judge(&listed, "a.test:443", "fd00::9"), Ok(()));
    assert_eq!(judge(&listed, "[::1]:22", ""), Ok(()));
    assert_eq!(judge(&listed, "b.test:443", "10.0.0.5"), Err(Objection::NotListed));
    assert_eq!(refused_as(judge(&listed, "a.test:22", "10.0.0.5")), Private);
    assert_eq!(refused_as(judge(&listed, "127.0.0.2:22", "")), Loopback);
    for (address, kind) in [
        ("10.9.9.9", Public),
        ("127.0.0.1", Loopback),
        ("192.168.1.5", Own),
        ("169.254.1.1", LinkLocal),
    ] {
        assert_eq!(refused_as(judge(&listed, "a.test:80", address)), kind);
    }
}

#[test]
fn a_base_url_opens_its_own_name_and_port_alone() {
    let mut public = list(true, &[]);
    public
        .fixed
        .extend(HostRule::of_endpoint("https://me:key@gateway.test/v1"));
    assert_eq!(judge(&public, "gateway.test:443", "10.0.0.5"), Ok(()));
    assert_eq!(refused_as(judge(&public, "gateway.test:22", "10.0.0.5")), Private);
    assert_eq!(refused_as(judge(&public, "other.test:443", "10.0.0.5")), Private);
    assert_eq!(
        refused_as(judge(&public, "gateway.test:443", "169.254.169.254")),
        LinkLocal
    );
}

#[test]
fn what_a_resolver_could_read_as_an_address_is_no_name() {
    for text in [
        "2130706433",
        "127.1",
        "0x7f.1",
        "0X7F000001",
        "0177.0.0.1",
        "127.0.0.1.",
        "[fe80::1%lo]",
        "a..test",
    ] {
        assert_eq!(destination(&format!("{text}:80")), None, "{text}");
    }
    for text in ["http://a.test:65616/", "http://a.test:0/", "a.test", "ftp://a.test/"] {
        assert_eq!(destination(text), None, "{text}");
    }
    assert!(destination("app.LOCALHOST.:80").unwrap().is_loopback());
}

/// Random text is either refused, or is a host that reads back the same, and that the remedy then allows.
#[test]
fn fuzzed_entries_and_destinations_agree_with_their_remedies() {
    let pieces = Vec::from_iter(
        "a B test . . * : : [ ] / 0 1 10 127 0x 255 443 65536 :: ffff % @ - _ é \0 localhost".split(' '),
    );
    let mut random = fastrand::Rng::with_seed(1);
    let mut allowed = 0;
    for _ in 0..300_000 {
        let text = String::from_iter((0..random.usize(1..9)).map(|_| pieces[random.usize(..pieces.len())]));
        let _ = text.parse::<HostRule>();
        let Some(host) = Host::parse(&text) else { continue };
        let wanted = Destination {
            host,
            port: random.u16(1..),
        };
        assert_eq!(destination(&wanted.to_string()).as_ref(), Some(&wanted));

        let empty = list(false, &[]);
        let remedy = empty.admit(&wanted, &own()).unwrap_err().remedy(&wanted, &empty);
        let entry = remedy.replace("--host-port ", "localhost:");
        let entry = entry.rsplit(' ').next().unwrap().trim_matches('\'');
        assert_eq!(list(false, &[entry]).admit(&wanted, &own()), Ok(()), "{text}");
        allowed += 1;
    }
    assert!(allowed > 10_000);
}
