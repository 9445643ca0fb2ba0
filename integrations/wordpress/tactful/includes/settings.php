<?php
/** This file has what an admin sees: the settings page, a notice of faults, and a column. */

namespace Tactful;

defined( 'ABSPATH' ) || exit;

function cleaned_settings( $given ): array {
	$url = esc_url_raw( trim( $given['url'] ?? '' ), array( 'http', 'https' ) );
	$key = preg_replace( '/[^!-~]/', '', $given['key'] ?? '' );
	if ( $key && setting( 'key' ) !== $key ) {
		delete_option( 'tactful_after' ); // The key may be for another community, with its own feed.
	}
	delete_option( 'tactful_error' );
	return array(
		'url'       => $url,
		'key'       => $key ?: setting( 'key' ),
		'when_down' => 'publish' === ( $given['when_down'] ?? '' ) ? 'publish' : 'hold',
		'approves'  => empty( $given['approves'] ) ? '' : '1',
		'warns'     => empty( $given['warns'] ) ? '' : '1',
	);
}

/** Tries the address and the key, and says how that went. */
function connection(): string {
	try {
		call( '/verdicts/batch', array( 'verdicts' => array() ) );
		call( '/decide/batch', array( 'comments' => array() ) );
		return 'Connected. Tactful checks each new comment.';
	} catch ( Failure $failure ) {
		return 'Not connected. ' . $failure->getMessage();
	}
}

function show_settings(): void {
	?>
	<div class="wrap">
		<h1>Tactful</h1>
		<p id="tactful-connection"><strong><?php echo esc_html( connection() ); ?></strong></p>
		<form method="post" action="options.php">
			<?php settings_fields( 'tactful' ); ?>
			<table class="form-table" role="presentation">
				<tr><th><label for="tactful-url">Address</label></th>
					<td><input type="url" id="tactful-url" name="tactful[url]" class="regular-text" value="<?php echo esc_attr( setting( 'url' ) ); ?>" placeholder="http://127.0.0.1:8000"></td></tr>
				<tr><th><label for="tactful-key">Key</label></th>
					<td><input type="password" id="tactful-key" name="tactful[key]" class="regular-text" autocomplete="off" placeholder="<?php echo setting( 'key' ) ? 'saved' : ''; ?>">
						<p class="description">One for a single community, with the scopes decide, moderate and erase.</p></td></tr>
				<tr><th><label for="tactful-down">When Tactful is down</label></th>
					<td><select id="tactful-down" name="tactful[when_down]">
							<option value="hold" <?php selected( setting( 'when_down' ), 'hold' ); ?>>Hold new comments</option>
							<option value="publish" <?php selected( setting( 'when_down' ), 'publish' ); ?>>Publish new comments</option>
						</select>
						<p class="description">Either way, they are checked once it is back.</p></td></tr>
				<tr><th>Approving</th>
					<td><label><input type="checkbox" name="tactful[approves]" value="1" <?php checked( setting( 'approves' ) ); ?>> Publish what Tactful passes, even if the discussion settings would hold it</label>
						<p class="description">By default WordPress holds each person's first comment.</p></td></tr>
				<tr><th>Before posting</th>
					<td><label><input type="checkbox" name="tactful[warns]" value="1" <?php checked( setting( 'warns' ) ); ?>> Warn an author whose comment would be held</label>
						<p class="description">They see why, and can edit it or post it anyway.</p></td></tr>
			</table>
			<?php submit_button(); ?>
		</form>
	</div>
	<?php
}

function show_fault(): void {
	$cause = get_option( 'tactful_error' )['cause'] ?? '';
	if ( $cause && current_user_can( 'moderate_comments' ) ) {
		echo '<div class="notice notice-error"><p>' . esc_html( "Tactful is not working. $cause" ) . '</p></div>';
	}
}

function show_column( string $column, $id ): void {
	if ( 'tactful' === $column ) {
		$why = get_comment_meta( $id, WHY, true );
		echo esc_html( get_comment_meta( $id, UNDECIDED, true ) ? 'Not checked yet' : ( $why ? "Flagged: $why" : '' ) );
	}
}

add_action( 'admin_init', fn() => register_setting( 'tactful', 'tactful', array( 'sanitize_callback' => __NAMESPACE__ . '\cleaned_settings' ) ) );
add_action( 'admin_menu', fn() => add_options_page( 'Tactful', 'Tactful', 'manage_options', 'tactful', __NAMESPACE__ . '\show_settings' ) );
add_action( 'admin_notices', __NAMESPACE__ . '\show_fault' );
add_filter( 'manage_edit-comments_columns', fn( $columns ) => $columns + array( 'tactful' => 'Tactful' ) );
add_action( 'manage_comments_custom_column', __NAMESPACE__ . '\show_column', 10, 2 );
