use super::*;

#[test]
fn whatever_is_read_as_an_amount_is_in_range_and_prints_as_itself() {
    let samples = ["1.5Gi", "2.GB", "100 MB", "500m", "0.25", "12e3", "1h 30m", "1-12:00:00", "250 ms", "2 weeks"];
    retrial_fuzz::texts(&samples, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let (size, cpus, time) = (text.parse::<Bytes>(), text.parse::<Cpus>(), duration::parse(&text));
        if let Ok(size) = size {
            assert!(i64::try_from(size.0).is_ok());
            assert_eq!(quantity::whole(&size.to_string()), Some(size.0));
        }
        if let Ok(cpus) = cpus {
            assert_eq!(quantity::millis(&cpus.to_string()), Some(cpus.0));
        }
        if let Ok(time) = time {
            let shown = duration::parse(&duration::show(time)).unwrap();
            assert!(time <= duration::LONGEST && (time - shown).as_secs() == 0);
        }
        if let Some(millis) = quantity::millis(&text) {
            assert_eq!(quantity::whole(&text), Some(millis.div_ceil(1000)));
        }
        let padded = format!(" {text}\n");
        assert_eq!(padded.parse().ok(), size.clone().ok());
        assert_eq!(padded.parse().ok(), cpus.clone().ok());
        assert_eq!(duration::parse(&padded).ok(), time.clone().ok());
        size.is_ok() || cpus.is_ok() || time.is_ok()
    });
}
