//! Draws lines over the previous ones.
//!
//! Between two drawings the terminal is in its usual modes, with the cursor visible below the
//! lines. So nothing has to be restored, however the process ends or is suspended.

use std::io;

use console::Term;

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub rows: usize,
    pub columns: usize,
}

pub struct Screen {
    terminal: Term,
    is_taken: bool,
}

impl Default for Screen {
    fn default() -> Self {
        Self { terminal: Term::buffered_stdout(), is_taken: false }
    }
}

impl Screen {
    /// The room for lines. The last row is left for the cursor, or the screen would scroll.
    pub fn size(&self) -> Size {
        let (rows, columns) = self.terminal.size();
        Size { rows: usize::from(rows).saturating_sub(1), columns: columns.into() }
    }

    /// It starts at the top, because a resize or a typed key moves whatever was drawn before.
    pub fn show(&mut self, lines: &[String]) -> io::Result<()> {
        if !std::mem::replace(&mut self.is_taken, true) {
            // This moves what was on the screen into the scrollback, where clearing might lose it.
            self.terminal.write_str(&"\n".repeat(self.size().rows))?;
        }
        self.terminal.hide_cursor()?;
        self.terminal.move_cursor_to(0, 0)?;
        for line in lines {
            self.terminal.clear_line()?;
            self.terminal.write_line(line)?;
        }
        self.terminal.clear_to_end_of_screen()?;
        self.terminal.show_cursor()?;
        self.terminal.flush()
    }
}
