use std::time::Duration;

/// The argument of `--every`.
pub(crate) fn interval(text: &str) -> Result<Duration, String> {
    const SHORTEST: Duration = Duration::from_millis(50);
    Some(arcsum_api::parse_duration(text)?)
        .filter(|&every| every >= SHORTEST)
        .ok_or("expected 50ms or more".into())
}
