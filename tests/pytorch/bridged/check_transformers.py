"""Hugging Face's Transformers, unmodified.

The models are tiny and random. `make suite S=models` sets SOFTWARP_TEST_MODELS to names on the hub.
"""

import os

import pytest
import torch
import transformers
from transformers import AutoModelForCausalLM

TINY = {
    "gpt2": transformers.GPT2Config(
        vocab_size=128, n_embd=32, n_layer=2, n_head=4, bos_token_id=0, eos_token_id=0
    ),
    "qwen2": transformers.Qwen2Config(
        vocab_size=128,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    ),
}
MODELS = os.environ.get("SOFTWARP_TEST_MODELS", "").split() or list(TINY)
PROMPTS = ["The capital of France is", "A virtual graphics card computes its results on the"]

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module", params=MODELS)
def source(request, tmp_path_factory):
    """What from_pretrained takes."""
    if request.param not in TINY:
        return request.param
    torch.manual_seed(0)
    config, folder = TINY[request.param], tmp_path_factory.mktemp("model")
    config.initializer_range = 0.2  # Smaller weights repeat one token.
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def prompts(source):
    """Of two lengths, padded on the left."""
    if isinstance(source, str):
        rows = transformers.AutoTokenizer.from_pretrained(source)(PROMPTS).input_ids
    else:
        rows = [list(prompt.encode()) for prompt in PROMPTS]
    padding = [max(map(len, rows)) - len(row) for row in rows]
    pairs = list(zip(padding, rows, strict=True))
    return {
        "input_ids": torch.tensor([[0] * count + row for count, row in pairs]),
        "attention_mask": torch.tensor([[0] * count + [1] * len(row) for count, row in pairs]),
    }


def load(source, **options):
    return AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, **options)


def greedy_tokens(model, prompts):
    """For the batch, and for its longest prompt alone, which needs no mask."""
    options = {"do_sample": False, "min_new_tokens": 16, "max_new_tokens": 16, "pad_token_id": 0}
    batches = [
        {name: rows[first:].to(model.device) for name, rows in prompts.items()} for first in (0, 1)
    ]
    return [model.generate(**batch, **options)[:, -16:].tolist() for batch in batches]


@pytest.fixture(scope="module")
def expected(source, prompts):
    tokens = greedy_tokens(load(source), prompts)
    assert len(set(tokens[1][0])) > 2
    return tokens


def test_a_model_generates_the_cpus_tokens(source, prompts, expected):
    model = load(source, device_map="cuda")
    assert all(parameter.is_cuda for parameter in model.parameters())
    assert greedy_tokens(model, prompts) == expected


def test_a_model_split_over_two_cards_generates_the_cpus_tokens(source, prompts, expected):
    config = transformers.AutoConfig.from_pretrained(source)
    with torch.device("meta"):
        outline = AutoModelForCausalLM.from_config(config)
    blocks = next(
        name for name, part in outline.named_modules() if isinstance(part, torch.nn.ModuleList)
    )
    base = outline.base_model_prefix
    cards = {f"{base}.{name}": 0 for name, _ in outline.base_model.named_children()}
    del cards[blocks]
    cards |= {"lm_head": 0} | {f"{blocks}.{i}": i % 2 for i in range(config.num_hidden_layers)}
    model = load(source, device_map=cards)
    assert {parameter.device.index for parameter in model.parameters()} == {0, 1}
    assert greedy_tokens(model, prompts) == expected


def test_a_trainer_fine_tunes_in_bf16(source, prompts, tmp_path):
    tokens = prompts["input_ids"][1]
    arguments = transformers.TrainingArguments(
        output_dir=tmp_path,
        bf16=True,
        max_steps=6,
        learning_rate=1e-4 if isinstance(source, str) else 1e-2,
        per_device_train_batch_size=1,
        logging_steps=1,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    arguments._n_gpu = 1  # With more it uses DataParallel, and leaves out the autocast.
    data = [{"input_ids": tokens, "labels": tokens}] * 2
    trainer = transformers.Trainer(model=load(source), args=arguments, train_dataset=data)
    dtypes = set()
    head = trainer.model.get_output_embeddings()
    head.register_forward_hook(lambda _, __, logits: dtypes.add((logits.is_cuda, logits.dtype)))
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert dtypes == {(True, torch.bfloat16)}
    assert len(losses) == 6 and losses[-1] < 0.7 * losses[0]
