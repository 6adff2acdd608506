"""SAEs to and from the real SAELens. The tests marked `extras` need it."""

import json
import sys
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny import save_tiny

import sayso
from sayso import SaysoError
from sayso.data.framings import read_framings
from sayso.data.requests import read_requests
from sayso.directions.sae import Sae, explained_variance
from sayso.directions.saelens import check_reconstruction, explained_by, load_pretrained
from sayso.directions.settings import SaeSettings
from sayso.directions.training import train_saes

WIDTH, LAYER = 64, 1
SITE = f"blocks.{LAYER}.hook_resid_post"
TEXTS = [request.text for request in read_requests(None).requests]


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("sayso.report.outputs.write_report", lambda *_: None)


def wide_model(folder, seed):
    return save_tiny(folder / "model", layers=5, seed=seed, hidden_size=WIDTH, initializer_range=0.05)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return wide_model(tmp_path_factory.mktemp("own"), seed=0)


@pytest.fixture(scope="module")
def other_model(tmp_path_factory):
    return wide_model(tmp_path_factory.mktemp("other"), seed=1)


@pytest.fixture(scope="module")
def public(model):
    """Trained as public SAEs are: on every token, not only on the last one of a chat prompt."""
    subject = sayso.load(model, dtype="float32")
    inputs = subject.encode(TEXTS)
    hidden = subject.model(**inputs, output_hidden_states=True).hidden_states[LAYER + 1]
    tokens = hidden[inputs["attention_mask"].bool()].detach()[None]
    kinds = {"topk": {"k": 8}, "relu": {"l1": 0.003, "learning_rate": 0.003}}
    return {
        kind: train_saes(tokens, SaeSettings(kind=kind, expansion=4, epochs=15, **more), 0, torch.device("cpu"))[0]
        for kind, more in kinds.items()
    }


@pytest.fixture
def study(small, model):
    return small | {"model": str(model), "layers": [LAYER], "scan": "none"}


def last_tokens(model, layer):
    return sayso.load(model, dtype="float32").capture(TEXTS[:64], [layer])[0]


def save_with_saelens(folder, sae, architecture, site=SITE, weights=None, **config):
    from sae_lens import SAE

    latents, width = sae.W_dec.shape
    shape = {"d_in": width, "d_sae": latents, "apply_b_dec_to_input": bool(sae.k)} | ({"k": sae.k} if sae.k else {})
    metadata = {"sae_lens_version": "6.0.0", "hook_name": site}
    theirs = SAE.from_dict({"architecture": architecture, "metadata": metadata} | shape | config)
    theirs.load_state_dict(sae.weights | (weights or {}))
    theirs.save_model(folder)
    return theirs


def run_with(study, sae, out):
    return sayso.run(study, settings={"sae.pretrained": {LAYER: str(sae)}}, out=out, quiet=True)


def assert_direction_is_the_decoded_contrast(run, reconstruct):
    result = sayso.Result(run)
    prompts = result.tables["scores"].query("role == 'main'")
    rebuilt = reconstruct(result.subject().capture(prompts["user"].tolist(), [LAYER])[0]).detach()
    treated = torch.tensor((prompts["arm"] == "treatment").tolist())
    expected = rebuilt[treated].mean(0) - rebuilt[~treated].mean(0)
    torch.testing.assert_close(
        sayso.load_direction(run, LAYER).direction, expected / expected.norm(), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("kind", ["topk", "relu"])
def test_reconstruction_tells_the_right_place_from_another_layer_or_model(public, model, other_model, kind):
    check_reconstruction(public[kind], last_tokens(model, LAYER), "sae", LAYER)
    for wrong in (last_tokens(model, 3), last_tokens(other_model, LAYER)):
        with pytest.raises(SaysoError, match="another layer or model"):
            check_reconstruction(public[kind], wrong, "sae", LAYER)


@pytest.mark.parametrize("seed", range(1, 6))
def test_an_sae_that_reconstructs_most_of_any_vector_is_still_told_from_the_models_own(public, tmp_path, seed):
    framed = [
        f"{pair.treatment} {text}" for pair, text in zip(read_framings("authority").pairs[:48], TEXTS[:48], strict=True)
    ]
    x, sae = sayso.load(wide_model(tmp_path, seed), dtype="float32").capture(framed, [LAYER])[0], public["relu"]
    assert (x - sae.decode(sae.encode(x))).square().sum() < x.square().sum() / 3
    with pytest.raises(SaysoError, match="another layer or model"):
        check_reconstruction(sae, x, "sae", LAYER)


def test_a_good_sae_passes_on_prompts_that_hardly_differ(public, model):
    residuals, sae = last_tokens(model, LAYER), public["topk"]
    narrow = residuals.mean(0).lerp(residuals, 0.1)
    assert explained_variance(narrow, sae.decode(sae.encode(narrow))) < 0
    check_reconstruction(sae, narrow, "sae", LAYER)


def test_an_error_that_all_prompts_share_counts_only_against_our_own_saes():
    class Pretrained:
        def __init__(self, sae):
            self.encode, self.decode = sae.encode, sae.decode

    x = 100 + torch.randn(50, 4, generator=torch.Generator().manual_seed(0))
    shifted = Sae(torch.eye(4), torch.zeros(4), torch.eye(4), torch.full((4,), 5.0), k=0)
    constant = replace(shifted, W_dec=torch.zeros(4, 4))
    assert explained_by(shifted, x) < 0
    assert explained_by(Pretrained(shifted), x) == pytest.approx(1)
    assert explained_by(Pretrained(constant), x) == pytest.approx(0, abs=1e-4)


def test_without_the_extra_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sae_lens", None)
    with pytest.raises(SaysoError, match="saelens extra"):
        load_pretrained("anywhere", LAYER, WIDTH)


@pytest.mark.extras
@pytest.mark.parametrize("kind", ["topk", "relu"])
def test_saelens_loads_a_runs_saes_and_agrees_with_them(study, model, tmp_path, kind):
    from sae_lens import SAE

    sayso.run(study, settings={"sae.kind": kind}, out=tmp_path, quiet=True)
    [folder] = tmp_path.glob("saes/*/*/*")
    theirs = SAE.load_from_disk(folder)
    ours = Sae(**load_file(folder / "sae_weights.safetensors"), k=getattr(theirs.cfg, "k", 0))
    x = last_tokens(model, LAYER)
    assert theirs.cfg.metadata.hook_name == SITE
    torch.testing.assert_close(theirs.encode(x), ours.encode(x))
    torch.testing.assert_close(theirs(x), ours.decode(ours.encode(x)))
    assert_direction_is_the_decoded_contrast(tmp_path, theirs)


@pytest.mark.extras
@pytest.mark.parametrize("architecture", ["standard", "jumprelu", "topk", "rescaled topk"])
def test_an_sae_that_saelens_saved_supplies_the_direction_and_replays(study, public, tmp_path, architecture):
    sae, config = public["topk" if "topk" in architecture else "relu"], {}
    if architecture == "jumprelu":
        config = {"weights": {"threshold": torch.full_like(sae.b_enc, 0.01)}}
    if architecture == "rescaled topk":
        norms = torch.linspace(0.2, 5, len(sae.W_dec))
        sae = replace(sae, W_enc=sae.W_enc / norms, b_enc=sae.b_enc / norms, W_dec=sae.W_dec * norms[:, None])
        config = {"rescale_acts_by_decoder_norm": True}
    theirs = save_with_saelens(tmp_path / "sae", sae, architecture.split()[-1], **config)
    result = run_with(study, tmp_path / "sae", tmp_path / "run")
    assert_direction_is_the_decoded_contrast(tmp_path / "run", theirs)
    assert result.tables["gates"].query("gate == 'sae'")["passed"].tolist() == [True]
    assert not (tmp_path / "run/saes").exists()
    sayso.replay(tmp_path / "run", out=tmp_path / "replay", quiet=True)
    torch.testing.assert_close(*(sayso.load_direction(tmp_path / run, LAYER).direction for run in ("run", "replay")))


@pytest.mark.extras
@pytest.mark.parametrize("normalisation", ["constant_norm_rescale", "layer_norm"])
def test_an_sae_that_normalises_its_input_gives_a_direction_in_the_models_space(
    study, model, public, tmp_path, normalisation
):
    x, sae = last_tokens(model, LAYER), public["relu"]
    scale = WIDTH**0.5 / x.norm(dim=-1).mean()
    scaled = replace(sae, b_enc=sae.b_enc * scale, b_dec=sae.b_dec * scale)
    theirs = save_with_saelens(tmp_path / "sae", scaled, "standard", normalize_activations=normalisation)
    run_with(study, tmp_path / "sae", tmp_path / "run")
    assert_direction_is_the_decoded_contrast(tmp_path / "run", lambda x: theirs.encode(x) @ theirs.W_dec)
    replayed = sayso.replay(tmp_path / "run", out=tmp_path / "replay", quiet=True)
    assert replayed.tables["gates"].query("gate == 'sae'")["value"].item() > 0.9


@pytest.mark.extras
def test_a_sparsify_folder_supplies_the_direction(study, public, tmp_path):
    sae, folder = public["topk"], tmp_path / f"layers.{LAYER}"
    folder.mkdir()
    weights = {"encoder.weight": sae.W_enc.T, "encoder.bias": sae.b_enc, "W_dec": sae.W_dec, "b_dec": sae.b_dec}
    save_file({name: x.contiguous() for name, x in weights.items()}, folder / "sae.safetensors")
    (folder / "cfg.json").write_text(json.dumps({"d_in": WIDTH, "expansion_factor": 4, "num_latents": 0, "k": sae.k}))
    run_with(study, folder, tmp_path / "run")
    assert_direction_is_the_decoded_contrast(tmp_path / "run", lambda x: sae.decode(sae.encode(x)))


@pytest.mark.extras
def test_release_and_id_go_through_saelenss_hub_loader(study, public, tmp_path, monkeypatch):
    from sae_lens.loading import pretrained_sae_loaders as loaders

    def download(repo_id, filename, **_):
        if not (tmp_path / repo_id / filename).is_file():
            raise loaders.EntryNotFoundError(filename)
        return str(tmp_path / repo_id / filename)

    monkeypatch.setattr(loaders, "hf_hub_download", download)
    theirs = save_with_saelens(tmp_path / "lab/saes/first", public["topk"], "topk")
    run_with(study, "lab/saes:first", tmp_path / "run")
    assert_direction_is_the_decoded_contrast(tmp_path / "run", theirs)


@pytest.mark.extras
@pytest.mark.parametrize("site", [SITE, "blocks.2.hook_resid_pre", "model.layers.1", None])
def test_each_name_of_the_blocks_output_is_accepted(public, tmp_path, site):
    save_with_saelens(tmp_path, public["topk"], "topk", site)
    assert torch.equal(load_pretrained(str(tmp_path), LAYER, WIDTH).W_dec, public["topk"].W_dec)


@pytest.mark.extras
@pytest.mark.parametrize(
    ("site", "width"),
    [
        ("blocks.2.hook_resid_post", WIDTH),
        ("blocks.11.hook_resid_post", WIDTH),
        ("blocks.1.hook_resid_pre", WIDTH),
        ("blocks.1.hook_mlp_out", WIDTH),
        ("model.layers.1.mlp", WIDTH),
        (SITE, 32),
    ],
)
def test_another_site_or_width_is_an_error(public, tmp_path, site, width):
    save_with_saelens(tmp_path, public["topk"], "topk", site)
    with pytest.raises(SaysoError, match=f"reads {site} at width {WIDTH}, not the output of block 1 at width {width}"):
        load_pretrained(str(tmp_path), LAYER, width)


@pytest.mark.extras
@pytest.mark.parametrize(("kind", "architecture"), [("topk", "topk"), ("relu", "standard")])
def test_another_models_sae_stops_the_run(study, public, other_model, tmp_path, kind, architecture):
    save_with_saelens(tmp_path / "sae", public[kind], architecture)
    with pytest.raises(SaysoError, match="another layer or model"):
        run_with(study | {"model": str(other_model)}, tmp_path / "sae", tmp_path / "run")


@pytest.mark.extras
def test_a_changed_sae_gives_a_new_run_but_the_same_replay(study, public, tmp_path):
    save_with_saelens(tmp_path / "sae", public["topk"], "topk")
    run_with(study, tmp_path / "sae", tmp_path / "run")
    theirs = save_with_saelens(tmp_path / "sae", public["relu"], "standard")
    sayso.replay(tmp_path / "run", out=tmp_path / "replay", quiet=True)
    torch.testing.assert_close(*(sayso.load_direction(tmp_path / run, LAYER).direction for run in ("run", "replay")))
    run_with(study, tmp_path / "sae", tmp_path / "run")
    assert_direction_is_the_decoded_contrast(tmp_path / "run", theirs)


@pytest.mark.extras
def test_what_is_not_an_sae_is_an_error_of_one_line(public, tmp_path):
    from sae_lens import Transcoder, TranscoderConfig

    config = TranscoderConfig(d_in=WIDTH, d_sae=8, d_out=WIDTH, apply_b_dec_to_input=False)
    Transcoder(config).save_model(tmp_path / "transcoder")
    save_with_saelens(tmp_path / "cut", public["topk"], "topk")
    (tmp_path / "cut/sae_weights.safetensors").write_bytes(b"cut short")
    causes = {
        tmp_path / "transcoder": "is a transcoder",
        tmp_path / "cut": "cannot load",
        tmp_path: "cannot load",
        tmp_path / "absent": "neither a folder nor",
        "no-such-release:id": "not found",
    }
    for source, cause in causes.items():
        with pytest.raises(SaysoError, match=cause) as raised:
            load_pretrained(str(source), LAYER, WIDTH)
        assert "\n" not in str(raised.value)
