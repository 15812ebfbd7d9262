//! Registers this crate's decompressors as zarrs codecs, since zarrs' own Blosc needs a C++
//! compiler.

use std::any::Any;
use std::borrow::Cow;
use std::io::Read;
use std::sync::{Arc, Once};

use zarrs::array::codec::api::{
    CodecRuntimePluginV2, CodecRuntimePluginV3, PartialDecoderCapability, PartialEncoderCapability,
    register_codec_v2, register_codec_v3,
};
use zarrs::array::{
    ArrayBytesRaw, BytesRepresentation, BytesToBytesCodecTraits, Codec, CodecError,
    CodecMetadataOptions, CodecOptions, CodecTraits, RecommendedConcurrency,
};
use zarrs::metadata::Configuration;
use zarrs::plugin::{ExtensionName, ZarrVersion};

/// Where a Blosc frame's header gives its unpacked size.
const BLOSC_SIZE_AT: usize = 4;

type Unpacked = Result<Vec<u8>, Box<dyn std::error::Error>>;

/// Each frame says how it was packed, so a codec has no settings.
#[derive(Debug, Clone, Copy)]
struct Decompressor {
    name: &'static str,
    unpack: fn(&[u8]) -> Unpacked,
}

const DECOMPRESSORS: [Decompressor; 5] = [
    Decompressor {
        name: "zstd",
        unpack: |frame| Ok(zstd::decode_all(frame)?),
    },
    Decompressor {
        name: "blosc",
        unpack: blosc,
    },
    Decompressor {
        name: "lz4",
        unpack: |frame| {
            Ok(lz4_flex::decompress_size_prepended(frame).map_err(|cause| cause.to_string())?)
        },
    },
    Decompressor {
        name: "bz2",
        unpack: |frame| all_of(bzip2::read::BzDecoder::new(frame)),
    },
    Decompressor {
        name: "lzma",
        unpack: |frame| all_of(lzma_rust2::XzReader::new(frame, false)),
    },
];

fn blosc(frame: &[u8]) -> Unpacked {
    let size = frame.get(BLOSC_SIZE_AT..).and_then(<[u8]>::first_chunk);
    let mut unpacked = vec![0; size.map_or(0, |&size| u32::from_le_bytes(size) as usize)];
    rust_hdf5::blosc_decompress_ctx(frame, &mut unpacked, 1)?;
    Ok(unpacked)
}

fn all_of(mut decoder: impl Read) -> Unpacked {
    let mut unpacked = Vec::new();
    decoder.read_to_end(&mut unpacked)?;
    Ok(unpacked)
}

pub fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for decompressor in DECOMPRESSORS {
            let is_named =
                move |name: &str| name.trim_start_matches("numcodecs.") == decompressor.name;
            let codec = move || Ok(Codec::BytesToBytes(Arc::new(decompressor)));
            register_codec_v2(CodecRuntimePluginV2::new(is_named, move |_| codec()));
            register_codec_v3(CodecRuntimePluginV3::new(is_named, move |_| codec()));
        }
    });
}

impl ExtensionName for Decompressor {
    fn name(&self, _: ZarrVersion) -> Option<Cow<'static, str>> {
        Some(self.name.into())
    }
}

impl CodecTraits for Decompressor {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn configuration(&self, _: ZarrVersion, _: &CodecMetadataOptions) -> Option<Configuration> {
        Some(Configuration::default())
    }

    fn partial_decoder_capability(&self) -> PartialDecoderCapability {
        PartialDecoderCapability {
            partial_read: false,
            partial_decode: false,
        }
    }

    fn partial_encoder_capability(&self) -> PartialEncoderCapability {
        PartialEncoderCapability {
            partial_encode: false,
        }
    }
}

impl BytesToBytesCodecTraits for Decompressor {
    fn into_dyn(self: Arc<Self>) -> Arc<dyn BytesToBytesCodecTraits> {
        self
    }

    fn recommended_concurrency(
        &self,
        _: &BytesRepresentation,
    ) -> Result<RecommendedConcurrency, CodecError> {
        Ok(RecommendedConcurrency::new_maximum(1))
    }

    fn encoded_representation(&self, _: &BytesRepresentation) -> BytesRepresentation {
        BytesRepresentation::UnboundedSize
    }

    fn encode<'a>(
        &self,
        _: ArrayBytesRaw<'a>,
        _: &CodecOptions,
    ) -> Result<ArrayBytesRaw<'a>, CodecError> {
        Err(CodecError::Other("this codec only reads".into()))
    }

    fn decode<'a>(
        &self,
        frame: ArrayBytesRaw<'a>,
        _: &BytesRepresentation,
        _: &CodecOptions,
    ) -> Result<ArrayBytesRaw<'a>, CodecError> {
        let unpacked = (self.unpack)(&frame).map_err(|cause| CodecError::Other(cause.to_string()));
        Ok(unpacked?.into())
    }
}
