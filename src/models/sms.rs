//! The text-message model: the n-gram model, with weights of its own.

use std::io::{Read, Write};

use anyhow::Context;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::{ModelFile, ModelText, NgramModel, Reading, model_file};
use crate::mail::{LINK_MARK, Sms};
use crate::settings::ModelSettings;
use crate::signals::{NUMBER, digits_in, is_phone_number};

/// Short texts leave most buckets empty, so the file is gzipped.
pub const SMS_FILE: ModelFile = model_file!("sms.bin.gz");
pub const SMS_FUSION_FILE: ModelFile = model_file!("sms-fusion.toml");
/// Above the size of any n-gram model.
const MAX_UNZIPPED_BYTES: u64 = 64 << 20;

pub struct SmsModel(pub NgramModel);

impl SmsModel {
    pub fn load(settings: &ModelSettings) -> anyhow::Result<Self> {
        let (zipped, mut bytes) = (SMS_FILE.read(settings)?, Vec::new());
        let mut unzipped = GzDecoder::new(&*zipped).take(MAX_UNZIPPED_BYTES);
        unzipped.read_to_end(&mut bytes).context(SMS_FILE.name)?;
        let model = NgramModel::from_bytes(bytes.into());
        model.map(Self).context(SMS_FILE.name)
    }

    pub fn to_bytes(&self) -> std::io::Result<Vec<u8>> {
        let mut zipped = GzEncoder::new(Vec::new(), Compression::default());
        zipped.write_all(self.0.as_bytes())?;
        zipped.finish()
    }

    pub fn read(&self, sms: &Sms) -> Reading {
        self.0.read(&ModelText::new(&Self::wording(sms))).0
    }

    /// The words, with one more for each link, sum of money and long number. [`ModelText`] drops
    /// these, but in so short a text they are much of what there is to go by.
    pub fn wording(sms: &Sms) -> String {
        let named = NUMBER.replace_all(
            &sms.message.text,
            |found: &regex::Captures| match digits_in(&found[0]) {
                _ if is_phone_number(&found[0]) => " qtel ",
                0..=2 => "0",
                3 => " qiii 0",
                4 => " qiv 0",
                5 => " qv 0",
                6..=8 => " qvi 0",
                _ => " qxx 0",
            },
        );
        (named.replace(LINK_MARK, " qurl ")).replace(['$', '£', '€', '₹', '¥'], " qsum ")
    }
}
