//! The signals that stop a command, or have the server reload its settings.

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, ctrl_break, ctrl_c};

#[cfg(unix)]
pub type Hangups = Signal;
#[cfg(windows)]
pub type Hangups = CtrlBreak;

#[cfg(unix)]
pub fn listen() -> std::io::Result<(impl Future<Output = ()> + Send, Hangups)> {
    const FILE_TOO_LARGE: i32 = 25;

    // With a handler, a write past `ulimit -f` fails like any other and doesn't end the process.
    let _ = signal(SignalKind::from_raw(FILE_TOO_LARGE))?;
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    Ok((stop, signal(SignalKind::hangup())?))
}

#[cfg(windows)]
pub fn listen() -> std::io::Result<(impl Future<Output = ()> + Send, Hangups)> {
    let mut interrupt = ctrl_c()?;
    Ok((async move { interrupt.recv().await.unwrap_or_default() }, ctrl_break()?))
}

/// A client has no settings to reload, so a hangup stops it too.
pub fn stop_or_hangup() -> std::io::Result<impl Future<Output = ()>> {
    let (stop, mut hangups) = listen()?;
    Ok(async move {
        tokio::select! {
            () = stop => {}
            _ = hangups.recv() => {}
        }
    })
}
