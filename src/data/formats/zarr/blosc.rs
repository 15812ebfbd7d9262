//! Lends zarrs the Blosc decoder of rust-hdf5. Its own needs a C++ compiler.

use std::any::Any;
use std::borrow::Cow;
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

const NAME: &str = "blosc";
/// Where a frame's header gives its unpacked size.
const SIZE_AT: usize = 4;

/// A frame's header says how it was packed, so this has no settings.
#[derive(Debug)]
struct Blosc;

pub fn register() {
    static ONCE: Once = Once::new();
    let is_blosc = |name: &str| name.trim_start_matches("numcodecs.") == NAME;
    let codec = || Ok(Codec::BytesToBytes(Arc::new(Blosc)));
    ONCE.call_once(|| {
        register_codec_v2(CodecRuntimePluginV2::new(is_blosc, move |_| codec()));
        register_codec_v3(CodecRuntimePluginV3::new(is_blosc, move |_| codec()));
    });
}

impl ExtensionName for Blosc {
    fn name(&self, _: ZarrVersion) -> Option<Cow<'static, str>> {
        Some(NAME.into())
    }
}

impl CodecTraits for Blosc {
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

impl BytesToBytesCodecTraits for Blosc {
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
        Err(CodecError::Other("this Blosc codec only reads".into()))
    }

    fn decode<'a>(
        &self,
        frame: ArrayBytesRaw<'a>,
        _: &BytesRepresentation,
        _: &CodecOptions,
    ) -> Result<ArrayBytesRaw<'a>, CodecError> {
        let size = frame.get(SIZE_AT..).and_then(<[u8]>::first_chunk);
        let mut unpacked = vec![0; size.map_or(0, |&size| u32::from_le_bytes(size) as usize)];
        rust_hdf5::blosc_decompress_ctx(&frame, &mut unpacked, 1)
            .map_err(|cause| CodecError::Other(cause.to_string()))?;
        Ok(unpacked.into())
    }
}
