# The paper's model and recipe, for PHOENIX14T's pami0 features (see docs/how-to/phoenix14t.md).
# Every key is here. Values are the defaults, except that by default these are null: data.folder,
# the splits, data.max_frames, train.epochs and decode.max_length.
# A config of your own needs only what differs, and may start with `base: NAME_OR_FILE`.

seed: 1                       # initial weights, batch order and all noise in training

data:
  folder: data                # where the three files below are; by default, its train.tsv and so on
  train: phoenix14t.pami0.train   # a manifest, SignJoey pickle or .skels file; a list joins features
  dev: phoenix14t.pami0.dev       # chooses the best checkpoint and drives the plateau; may be null
  test: phoenix14t.pami0.test     # read by `evaluate --split test` alone
  dictionary: null            # clips of single signs, to stitch sentences from
  sentences: null             # a table of the sentences to stitch, with the columns gloss and text
  untranslated: null          # clips or long recordings, which the model translates for itself
  root: null                  # folder, .npz or HDF5 file with the clips; null: the manifest's folder
  columns:                    # a manifest's column names, where they are not recognised
    id: null
    path: null
    text: null
    gloss: null
    signer: null
    start: null
    end: null
    split: null
  fps: null                   # frames a second of clips that state none; the model records the rate
  synthetic: false            # true: with no data.train, train on the demo's generated corpus
  source: frames              # frames, or gloss for gloss to text
  max_frames: 400             # longer training clips are left out, before the stride; null keeps all
  stride: 1                   # keep every n-th frame, from the first
  pool: false                 # take the mean of each n frames instead
  standardize: false          # scale each feature by the training set's mean and deviation
  pose:                       # for video, files of poses, and arrays with a layout
    components: [body, left_hand, right_hand]   # and face
    normalize: true           # origin between the shoulders, their distance as the unit
    layout: null              # names the points of plain arrays: hands, body_hands, holistic,
                              # holistic_kaggle, holistic_reduced, wholebody or openpose; null: features
    parts: []                 # an array's parts in their order, if that is not the layout's own,
                              # each as {name: body, points: 33, values: 4}; see docs/reference/clips.md
    units: null               # pixels or shares, where a file does not say; null: pixels if over 32
    min_confidence: 0.0       # a point with a lower score counts as missing
    sort_hands: false         # for `hands`: put the two in the image's order in every frame
    relative: false           # each hand as its place and its shape from the wrist; the face likewise
    velocities: false         # add each place's change since the frame before
    bones: false              # add the direction of each of a hand's 20 bones
    aspect_ratio: null        # as 16:9: the images' shape, for points given as shares of the image
    detect_mirroring: true    # mirror a clip whose mirror image is more like the training clips
  augment:                    # random changes to training clips; all but tempo need points
    tempo: 0.0                # speed, by a factor of up to e^±this
    rotation: 0.0             # up to so many degrees
    scale: 0.0                # width and height, each by a factor of up to e^±this
    shift: 0.0                # up to so many units
    mirror: 0.0               # the chance of a mirror image, with the sides swapped
    hand_rotation: 0.0        # degrees, for each hand about its own centre; `scale` applies too
    hand_dropout: 0.0         # the mean share of frames that lose one hand
    resting_hand: 0.0         # the chance that the lower hand is out of view while it rests
  replay:                     # the clips that train.init_from was trained on, to mix with data.train
    train: null               # their manifest; they then make half of every epoch
    root: null                # this, the rate and the columns are as above, but for that manifest
    fps: null                 # null: as data.fps
    columns: {id: null, path: null, text: null, gloss: null, signer: null, start: null, end: null, split: null}
    with_dictionary: false    # true: the dictionary, sentences and untranslated clips are that run's too
  stitching:                  # see docs/how-to/start-from-a-dictionary.md
    from_clips: false         # also stitch the signs that can be cut out of glossed clips
    share: 0.6                # of the examples that are stitched, where there are real ones too
    substitution: 0.15        # the chance that a sign and its word are replaced by others
    random_signs: 0.1         # the share of stitched sentences that are random signs, word for word
    mirrored: null            # whether to mirror the dictionary; null: the first round finds out

text:
  level: word                 # word, char or subword (SentencePiece)
  subwords: 2000              # the most pieces to learn, for subword
  subword_dropout: 0.0        # the chance that training spells a subword in smaller ones
  lowercase: false            # lower the targets' case; scores then ignore case
  vocabulary: null            # a file with one token a line; null: from the training sentences
  cut_vocabulary: false       # of model.pretrained, keep only the pieces that the training data has
  bleu_tokenizer: auto        # none, 13a, zh or char; auto chooses by the references

model:
  width: 512
  heads: 8
  feed_forward: 2048          # hidden units of a feed-forward layer
  convolutions: 0             # residual convolutions over time, before the encoder's layers
  convolution_frames: 5       # the frames that each one sees
  frame_pool: 1               # keep the largest value of each n frames, after the first convolution
  encoder_layers: 2
  decoder_layers: 2
  dropout: 0.2                # also on the attention probabilities
  source_dropout: 0.0         # the share of frames or glosses that training blanks out whole
  target_dropout: 0.0         # the same for the decoder's earlier words, so that it leans on the clip
  weights: gaussian           # gaussian or ordinary
  initial_means: paper        # of Gaussian weights: U(±√(6/inputs)); or xavier, as ordinary ones start
  initial_sigma: null         # of their matrices; null is the paper's 0.025
  activation: lwta            # lwta, relu, elu, silu or softsign
  competitors: 4              # U, the units of an LWTA block
  train_temperature: 1.67     # of the Gumbel-Softmax
  inference_temperature: 0.01
  encoder_attention_scale: 0.125   # factor on the encoder's attention output
  feed_forward_scale: 0.2     # factor on every feed-forward output
  frame_activation: null      # of the frame embedding; null: as `activation`
  frame_norm_first: false     # batch norm before that activation, as in SignJoey
  word_activation: relu       # after the word embedding: relu, elu, silu or softsign
  logits_bias: true
  precision: tensorfloat32    # of the products' operands on a GPU: or float32, or bfloat16
  pretrained: null            # a T5 on the Hugging Face Hub, as NAME or NAME@REVISION, or a folder
  rank: null                  # of the updates to its kernels; null updates every weight
  update_sigma: 0.02          # σ of those updates at the start, as a share of a weight's size

kl:
  form: normalized            # Σ m·k·(weights + winner_factor·winners) / Σ m·n; or sum: Σ k·KL (eq. 1)
  scale: 1.0                  # multiplies the whole KL
  prior_scale: 1.0            # s of the weights' prior N(0, s²)
  factors:                    # k, or eq. 1's β, for each kind of layer
    frames: 0.1
    attention: 1.0
    expand: 0.01              # first feed-forward layer
    contract: 1.0             # second feed-forward layer
    logits: 0.001
  repeats:                    # m, how often the authors' code counts each layer; normalized only
    frames: 1
    attention: 14
    expand: 42
    contract: 42
    logits: 1
  winner_factor: 100          # normalized only
  updates:                    # of model.pretrained; the keys above do not apply to them
    factor: 0.01              # β in β·KL / training clips; 1 is the exact ELBO
    prior_scale: 0.05         # s of the prior N(pretrained weight, s²), as a share of a weight's size
  parent:                     # holds the weights near those of train.init_from
    prior: none               # posterior: β·KL to its posterior; distance: β·½ Σ (weight − its weight)²
    factor: 1.0               # β; both terms are divided by the number of training clips

train:
  steps: null                 # stop after this many; may change on resuming
  epochs: 500                 # or after this many; setting one drops the other from the base config
  batch_size: 32              # sentences a step, over all devices
  accumulate: 1               # take a batch in this many parts, to save memory
  buckets: 6                  # the most batch shapes to compile
  optimizer: adam             # or muon: orthogonalised momentum for the hidden layers' matrices
  learning_rate: 0.001
  rates:                      # factors on it, for each part of the network
    input: 1.0                # the embedding of frames or glosses
    encoder: 1.0              # the rest of our encoder, or yours
    ctc_head: 1.0
    bridge: 1.0               # from our encoder to model.pretrained
    text_encoder: 1.0         # of model.pretrained
    embeddings: 1.0           # of the words, and the output layer
    decoder: 1.0              # the rest of the decoder
    sigma: 1.0                # a further factor for the σ of all parts
  freeze: []                  # parts that are not trained, such as [input, encoder]
  freeze_statistics: false    # batch norms use their stored statistics, and do not update them
  warmup: 0                   # steps over which the rate rises from 0
  decay: none                 # or linear: from the warm-up's end to 0 at `steps`, or else at `epochs`
  betas: [0.9, 0.998]
  weight_decay: 0.0           # added to the gradient
  decoupled_weight_decay: 0.0 # as in AdamW: a step shrinks each matrix by this × its learning rate
  label_smoothing: 0.0
  moving_average: 0.0         # above 0, such as 0.999: the model is the weights' average with this decay
  ctc_weight: 0.0             # above 0, adds a CTC head to the encoder, and its loss with this factor
  ctc_labels: auto            # gloss or text; auto takes the glosses where there are any
  segmenter_steps: 0          # above 0, such as 600: then learn to find the sentences of long recordings
  keep_segmenter: false       # where that is 0: take the segmenter of train.init_from, if it has one
  validate_every: 80          # steps between validations; if null, or without dev, the last step is kept
  select_by: bleu4            # or chrf, wer, sentence_accuracy or gloss_wer: picks the best checkpoint
  plateau:
    factor: 0.8               # on the learning rate; 1 keeps it constant
    patience: 6               # after more validations than this without a gain
    min_learning_rate: 0.00001   # stop below this
  rounds:                     # in which the model translates data.untranslated, and finds signs' times
    count: 5
    after: 0.3                # the share of the steps before the first; the others follow evenly
    kept: 0.8                 # the share of its translations that the last keeps; earlier ones keep fewer
    choose_by: confidence     # or agreement, of the S samples when each translates alone
  init_from: null             # a run or model file whose weights to start from
  init_parts: []              # take only these parts of it, such as [encoder]; [] takes all
  distilled: null             # id|sentence lines: a second sentence for training clips; `distill` sets it
  tensorboard: false          # also log to RUN/tensorboard; needs the extra

decode:                       # what evaluate and translate do unless told otherwise
  samples: 4                  # S
  weights: sampled            # sampled or mean
  search_with_means: false    # search with mean weights, and draw weights only for confidences
  deterministic: false        # mean weights and the most probable winners
  beam: 4                     # 1 is greedy
  alpha: 1.0                  # length penalty; -1 for none
  lookahead: null             # stop when no beam can win within this many tokens; null: at all
  max_length: 30              # tokens; null: twice the longest training sentence
  block_repeats: 0            # no run of this many tokens comes twice in a sentence; 0 allows it
  ctc_weight: 0.0             # the CTC head's share of the score, where its labels are the tokens
  seed: 0
  batch_size: 32              # the most clips at once; fewer where memory is short
