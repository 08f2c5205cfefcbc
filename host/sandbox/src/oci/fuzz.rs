use reqwest::Url;

use super::Reference;

#[test]
fn any_reference_prints_as_it_was_written_and_stays_on_its_registry() {
    let pinned = format!("oci://localhost:5000/a:_@sha256:{}", "0a".repeat(32));
    retrial_fuzz::texts(&["oci://ghcr.io/a/b-c__d.e:V1.0", "oci://[::1]:5000/a", &pinned], |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let Ok(reference) = text.parse::<Reference>() else { return false };
        assert!(reference.to_string().eq_ignore_ascii_case(&text));
        assert_eq!(reference.to_string().parse().as_ref(), Ok(&reference));

        let path = format!("/v2/{}/manifests/{}", reference.repository(), reference.pin().unwrap_or(reference.tag()));
        let url = Url::parse(&format!("https://{}{path}", reference.registry())).unwrap();
        assert_eq!((url.username(), url.path()), ("", path.as_str()));
        true
    });
}
