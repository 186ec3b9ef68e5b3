//! Progress on the terminal, with the time left.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar on standard error; it draws nothing when that is not a terminal.
pub fn progress_bar(task: &str, steps: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len}, {eta} left {msg}")
        .expect("the template is valid");
    ProgressBar::new(steps as u64)
        .with_style(style)
        .with_prefix(task.to_owned())
        .with_finish(ProgressFinish::AndClear)
}
