"""A tiny random model of any causal architecture in the installed transformers, made by shrinking its defaults."""

import torch
from tiny import VOCABULARY
from transformers import CONFIG_MAPPING, AutoModelForCausalLM
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

FAMILIES = sorted(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)
LAYERS, MOST_WEIGHTS = 4, 20_000_000

_NAMES = {
    LAYERS: "num_hidden_layers num_layers n_layer n_layers decoder_layers encoder_layers num_decoder_layers num_blocks",
    32: "hidden_size d_model n_embd emb_dim embedding_size embedding_dim word_embed_proj_dim lru_width hidden_dim "
    "input_embedding_size output_embedding_size embed_dim",
    48: "intermediate_size ffn_dim n_inner decoder_ffn_dim encoder_ffn_dim d_ff dff d_inner ffn_hidden_size dim_ff "
    "shared_experts_intermediate_size intermediate_size_mlp dense_intermediate_size shared_intermediate_size "
    "feed_forward_size",
    16: "moe_intermediate_size shared_expert_intermediate_size expert_ffn_hidden_size q_lora_rank kv_lora_rank "
    "moe_shared_expert_intermediate_size o_lora_rank chunk_size mamba_chunk_size index_head_dim",
    8: "head_dim d_head dim_head kv_channels global_head_dim v_head_dim qk_rope_head_dim qk_nope_head_dim rotary_dim "
    "attention_head_dim linear_key_head_dim linear_value_head_dim sliding_window window_size attention_window_size "
    "hidden_size_per_layer_input state_size mamba_d_state ssm_state_size mamba_head_dim mamba_d_head mamba_n_heads "
    "mamba_num_heads linear_head_dim swa_head_dim indexer_head_dim hc_lowrank",
    2: "num_experts_per_tok num_experts_per_token indexer_n_heads moe_topk moe_k top_k_experts index_n_heads o_groups",
    1: "n_group topk_group n_groups mamba_n_groups first_k_dense_replace eos_token_id pad_token_id num_expert_group "
    "n_shared_experts indexer_kv_heads",
    0: "bos_token_id num_kv_shared_layers decoder_start_token_id",
    VOCABULARY: "vocab_size unpadded_vocab_size vocab_size_per_layer_input",
}
_FOURS = (
    "num_attention_heads num_key_value_heads n_head n_heads num_heads decoder_attention_heads encoder_attention_heads "
    "attention_heads num_kv_heads num_experts num_local_experts n_routed_experts moe_num_experts linear_num_key_heads "
    "linear_num_value_heads linear_num_heads num_decoder_attention_heads num_encoder_attention_heads laurel_rank"
)
_SMALL = {name: size for size, names in _NAMES.items() for name in names.split()} | dict.fromkeys(_FOURS.split(), 4)
# Where the rules above do not give a model that runs.
_TRAITS = {
    "cohere_compass_text": {"rope_parameters": {"full_attention": {"rope_type": "default", "rope_theta": 1e4}}},
    "dbrx": {
        "attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8.0},
        "ffn_config": {"hidden_size": 32, "ffn_hidden_size": 48, "moe_num_experts": 4},
    },
    "dots3_note_text": {"per_layer_config": {}, "head_dim": 16, "swa_head_dim": 16},
    "falcon_h1": {"mamba_d_ssm": 64},
    "kolibri1_1": {"head_dim": 16, "index_num_heads": 1},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "mamba2": {"num_heads": 8},
    "mimo_v2_flash": {"num_key_value_heads": 2, "head_dim": 12},
    "qwen4_exp_text": {"indexer_budget": 64, "indexer_compress_ratio": 2, "indexer_head_dim": 8},
    "reformer": {"axial_pos_embds": False, "attn_layers": ["local"] * LAYERS, "attention_head_size": 8},
    "xmod": {"default_language": "en_XX"},
    "zamba": {"attention_hidden_size": 64, "attention_head_dim": 16},
    "zaya": {"num_experts_per_tok": 1},
}


def _shrunk(config):
    """The settings that make `config` small. Those that follow from others are left to follow."""
    defaults, depth = config.to_dict(), getattr(config, "num_hidden_layers", None)
    settings = {
        name: _SMALL[name] for name, value in defaults.items() if name in _SMALL and not isinstance(value, list)
    }
    for name, value in defaults.items():
        if name in config.sub_configs and value:
            settings[name] = _shrunk(getattr(config, name)) | _TRAITS.get(value.get("model_type"), {})
            settings[name] |= {"model_type": value["model_type"]} if value.get("model_type") else {}
        elif isinstance(value, list) and len(value) == depth:
            kinds = [kind for place, kind in enumerate(value) if kind not in value[:place]]
            settings[name] = [_SMALL.get(name, kind) for kind in (kinds * LAYERS)[:LAYERS]]
    return settings | {"is_decoder": True} if "is_decoder" in defaults else settings


def build(family):
    """The model, once its own forward pass has run. Any exception means that it does not build at a tiny size."""
    kind = CONFIG_MAPPING[family]
    config = kind(**_shrunk(kind()) | _TRAITS.get(family, {}))
    with torch.device("meta"):
        size = sum(tensor.numel() for tensor in AutoModelForCausalLM.from_config(config).state_dict().values())
    if size > MOST_WEIGHTS:
        raise MemoryError(f"{size:,} weights")
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
        # At their usual start, narrow models hardly read their context, and gains of 1 and biases of 0 hide faults.
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
        model(input_ids=torch.arange(300, 340)[None], use_cache=False)
    return model
