"""The table of evaluations. The command's help reads it, so it imports nothing heavy."""

# The module of this package, and its function from a Trial to tables.
EVALUATIONS = {
    "poses": ("poses", "pose_tables"),
    "views": ("poses", "view_tables"),
    "further-clips": ("further_clips", "further_clip_tables"),
    "corrections": ("poses", "correction_tables"),
    "border-points": ("border_points", "border_point_tables"),
    "nudges": ("nudges", "nudge_tables"),
    "mistraced": ("mistraced", "mistraced_tables"),
    "triplet-choice": ("poses", "triplet_choice_tables"),
    "own-heart": ("own_heart", "own_heart_tables"),
    "volumes": ("volumes", "volume_tables"),
    "wall-motion": ("wall_motion", "wall_motion_tables"),
    "contours": ("contours", "contour_tables"),
    "calipers": ("calipers", "caliper_tables"),
    "recognition": ("recognition", "recognition_tables"),
    "landmarks": ("stills", "landmark_tables"),
    "phase": ("stills", "phase_tables"),
    "scale": ("stills", "scale_tables"),
    "masking": ("masking", "masking_tables"),
    "real": ("real", "real_tables"),
    "real-volumes": ("real_volumes", "real_volume_tables"),
    "consistency": ("consistency", "consistency_tables"),
    "steadiness": ("steadiness", "steadiness_tables"),
    "fine-tuning": ("adaptation", "adaptation_tables"),
}
