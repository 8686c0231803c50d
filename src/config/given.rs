//! Keeps a command's options as flags, so that they can be merged with those of a policy file.

use std::ffi::OsString;
use std::marker::PhantomData;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

/// Flatten this into a command's arguments in the place of `T`. The command then takes, checks and documents the options
/// of `T`, and gets those that the user wrote, without any default.
pub struct GivenFlags<T> {
    /// One argument each, as in `--read-only` or `--hide=*.db`.
    pub flags: Vec<OsString>,
    options: PhantomData<T>,
}

impl<T: Args> Args for GivenFlags<T> {
    fn augment_args(command: Command) -> Command {
        T::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        T::augment_args_for_update(command)
    }
}

impl<T: Args> FromArgMatches for GivenFlags<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Vec::new();
        let command = T::augment_args(Command::new("options"));
        let mut options = Vec::from_iter(command.get_arguments());
        // Of two opposite options the later wins, so they keep the order in which they were written.
        options.sort_by_key(|option| matches.index_of(option.get_id().as_str()));
        for option in options {
            let id = option.get_id().as_str();
            let (Some(name), Some(ValueSource::CommandLine)) = (option.get_long(), matches.value_source(id)) else {
                continue;
            };
            if !option.get_action().takes_values() {
                flags.push(format!("--{name}").into());
                continue;
            }
            for value in matches.get_raw(id).into_iter().flatten() {
                let mut flag = OsString::from(format!("--{name}="));
                flag.push(value);
                flags.push(flag);
            }
        }
        Ok(Self {
            flags,
            options: PhantomData,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.flags.extend(Self::from_arg_matches(matches)?.flags);
        Ok(())
    }
}
